"""What can be checked of docker/ with no Docker engine."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml

from gateway.settings import checked_settings
from tests.agents.test_sandbox_check import statuses
from tests.fixtures import COMMAND
from tests.services.ordinary_user import as_nobody

DOCKER = Path(__file__).parents[2] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
REQUIRED_VARIABLE = re.compile(r"\$\{(\w+):\?[^}]*\}")
# Without CAP_SYS_ADMIN, a container's own filter refuses the calls that make namespaces.
AS_IN_A_CONTAINER = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for call in ("unshare", "setns", "mount", "umount2", "pivot_root"):
    rules.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
rules.load()
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_secrets_are_made_once_and_give_valid_settings(tmp_path, monkeypatch):
    script = shutil.copy(DOCKER / "make-secrets", tmp_path)
    assert [subprocess.run(script, capture_output=True, check=False).returncode == 0 for _ in range(2)] == [True, False]
    secrets = dict(line.split("=") for line in (tmp_path / ".env").read_text().split())
    assert (len(set(secrets.values())), (tmp_path / ".env").stat().st_mode & 0o077) == (3, 0)
    for name, value in SERVICES["gateway"]["environment"].items():
        monkeypatch.setenv(name, REQUIRED_VARIABLE.sub(lambda match: secrets[match[1]], value))
    settings = checked_settings(tomllib.loads((DOCKER / "chartgate.toml").read_text()), "chartgate.toml")
    assert secrets["POSTGRES_PASSWORD"] in settings.database_url.get_secret_value()
    assert secrets["REDIS_PASSWORD"] in settings.broker_url.get_secret_value()


def test_no_password_has_a_default_and_no_port_is_open_to_the_network():
    assert REQUIRED_VARIABLE.fullmatch(SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"])
    assert REQUIRED_VARIABLE.fullmatch(SERVICES["redis"]["command"][-1])
    assert {port.partition(":")[0] for each in SERVICES.values() for port in each.get("ports", ())} == {"127.0.0.1"}


def test_the_sandbox_holds_with_only_what_the_containers_are_given(tmp_path, sandbox):
    assert re.search(r"^USER [1-9]", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)
    assert all(SERVICES[name]["cap_drop"] == ["ALL"] for name in ("gateway", "worker"))
    confine = ["--no-new-privs", "--bounding-set=-all", sys.executable, "-c", AS_IN_A_CONTAINER]
    result = as_nobody(sandbox, tmp_path, *confine, COMMAND, "sandbox", "check", "--json")
    assert result.returncode == 0, result.stderr
    found = statuses(json.loads(result.stdout))
    assert (found["seccomp"], found["limits"], found["namespaces"]) == ("holds", "holds", "unavailable")
