import json

from tests.fixtures import COMMAND
from tests.services.ordinary_user import as_nobody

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
    result = as_nobody(sandbox, tmp_path, COMMAND, "sandbox", "check", "--json")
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
