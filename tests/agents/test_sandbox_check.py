import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.fixtures import COMMAND
from tests.services.availability import missing

NOBODY = "65534"
# In a mount namespace of the test's own, an empty folder covers root's home, with the interpreter put back inside.
AS_NOBODY = f"""
set -e
python=$1 aside=$2; shift 2
mount --bind "$python" "$aside"
mount -t tmpfs -o mode=755 empty ~root
mkdir -p "$python"
mount --bind "$aside" "$python"
exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"
"""
A_WORSE_HOST = """
import errno
from gateway.agents.sandbox.layers import landlock, limits, namespaces

def refuse():
    raise OSError(errno.EPERM, "Operation not permitted")

namespaces.enter_empty_namespaces = refuse
landlock.deny_everything = lambda: None
limits.impose = lambda _: None
"""


def statuses(findings):
    return {each["layer"]: each["status"] for each in findings["layers"]}


def test_every_layer_that_the_host_has_holds_on_its_own(chartgate, sandbox):
    findings = chartgate.json("sandbox", "check")
    assert findings["passed"]
    assert statuses(findings) == dict.fromkeys(sandbox.layers, "holds") | dict.fromkeys(
        sandbox.unavailable, "unavailable"
    )


def test_it_holds_for_an_ordinary_user(tmp_path, sandbox):
    if os.getuid() or "namespaces" not in sandbox.layers or not shutil.which("setpriv"):
        missing("becoming an ordinary user takes root, mount namespaces and setpriv")
    become = ["unshare", "--mount", "sh", "-c", AS_NOBODY, "sh", Path(sys.base_prefix).resolve(), tmp_path]
    command = [*become, COMMAND, "sandbox", "check", "--json"]
    result = subprocess.run(command, capture_output=True, env={"PATH": os.environ["PATH"], "HOME": "/"}, check=False)
    assert result.returncode == 0, result.stderr
    found = statuses(json.loads(result.stdout))
    assert (found["seccomp"], found["privileges"], found["user id"]) == ("holds", "holds", "unavailable")


def test_it_tells_a_layer_that_is_missing_from_one_that_does_not_hold(chartgate, home, sandbox):
    (home.path / "worse_host.py").write_text(A_WORSE_HOST)
    home.settings_file.write_text('agents.plugins = ["worse_host.py"]')
    report = chartgate("sandbox", "check", status=1).stdout
    rows = {line[:22].strip(): line[22:].split() for line in report.splitlines()}
    assert rows["The layer, on its own"][:3] == ["holds", "fails", "unavailable"]
    assert (rows["read a file"][0], rows["exceed its memory"][:2]) == ("stopped", ["got", "through"])
    assert "The namespaces layer is unavailable here: Operation not permitted." in report
