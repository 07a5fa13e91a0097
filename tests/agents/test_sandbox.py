import os
import secrets
import socket
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from gateway.access.policy import Refused
from gateway.access.roles import Role, Subscription
from gateway.agents.on_demand import run_on_demand
from gateway.agents.sandbox.launcher import RunFailed, Sandbox, SkillCrashed
from gateway.agents.sandbox.layers.limits import Limits
from gateway.agents.sandbox.layers.privileges import user_id_of
from gateway.agents.sandbox.protocol import LAYERS
from gateway.agents.services.chart import StoredChart
from gateway.store.directory import find_chart
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, Run
from skills.contract import Writing
from tests.samples import OPERATOR, load, oru, patient, receive, rows, run_agents
from tests.services.availability import missing

WAYWARD = ["tests.agents.wayward_skills"]
GRANTS = {"read": frozenset({"demographics", "labs", "alerts"}), "append": frozenset({"alerts", "escalations"})}
KERNEL = "the kernel stopped it"
UNDECLARED = "the skill has not declared"
ROLE = "the role wayward may not"


@pytest.fixture
def database():
    """The sandbox never meets the database."""
    return "sqlite"


@pytest.fixture(scope="module")
def wayward(sandbox):
    with closing(Sandbox(WAYWARD, Limits(processor_seconds=1, requests=10, request_mib=1))) as wayward:
        yield wayward


def give(store, skill):
    woken = Subscription(frozenset({"labs"}), frozenset({"emergency"}), (skill,))
    store.roles = {"wayward": Role(GRANTS, (skill,), (woken,))}


def problem_of(store, sandbox, skill):
    give(store, skill)
    receive(store, oru(store.clock()))
    run_agents(store, sandbox)
    (run,) = rows(store, Run)
    assert (run.failures, rows(store, AuthoredPage)) == (1, [])
    return run.problem


def run(store, sandbox, skill, of="1001", **arguments):
    give(store, skill)
    return run_on_demand(store, sandbox, OPERATOR, "wayward", find_chart(store, of), skill, arguments, False).result


def refusals(store):
    return [event for event in rows(store, Event) if event.action.startswith("refused")]


def process_of(sandbox):
    """The folder in /proc of the run that is under way."""
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{sandbox._template.pid}\n" in status.read_text():
                return status.parent
    raise AssertionError("no run is under way")


def memory_of(process):
    regions = [line.split()[:2] for line in (process / "maps").read_text().splitlines() if "[v" not in line]
    bounds = [[int(bound, 16) for bound in span.split("-")] for span, rights in regions if rights.startswith("rw")]
    with (process / "mem").open("rb", buffering=0) as memory:
        return b"".join(os.pread(memory.fileno(), end - start, start) for start, end in bounds)


@pytest.mark.parametrize(
    ("skill", "problem"),
    [
        ("opens_a_file", KERNEL),
        ("runs_a_program", KERNEL),
        ("forks", KERNEL),
        ("prints_to_the_log", KERNEL),
        ("takes_all_memory", "more than its 1024 MiB of memory"),
        ("loops", "more than its 1 s of processor time"),
        ("keeps_asking", "more than 10 requests"),
        ("writes_too_much", "larger than 1 MiB"),
        ("reads_another_document", ROLE),
        ("writes_another_document", ROLE),
        ("calls_another_connector", ROLE),
        ("reads_what_it_did_not_declare", UNDECLARED),
        ("writes_what_it_did_not_declare", UNDECLARED),
        ("cites_what_it_never_read", "has not read"),
        ("calls_outside_the_contract", "not in the contract"),
        ("approves", "chart.approve is not in the contract"),
        ("sends_nonsense", "malformed"),
    ],
)
def test_a_skill_that_oversteps_is_stopped_and_recorded(store, wayward, skill, problem):
    assert problem in problem_of(store, wayward, skill)
    assert bool(refusals(store)) == (problem in (ROLE, UNDECLARED))


def test_a_skill_that_waits_for_ever_is_stopped(store, sandbox):
    with closing(Sandbox(WAYWARD, Limits(elapsed_seconds=0.2))) as hasty:
        assert problem_of(store, hasty, "waits") == "waits: it had not finished after 0.2 s"


def test_an_author_is_told_where_the_forbidden_import_is(store, wayward):
    cause, place, act = problem_of(store, wayward, "imports").splitlines()
    assert KERNEL in cause
    assert "wayward_skills.py, line" in place
    assert act.startswith("It tried to import sqlite3")


def test_no_connection_leaves_a_run(store, wayward):
    load(store, patient())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with pytest.raises(SkillCrashed, match=KERNEL):
            run(store, wayward, "connects", port=listener.getsockname()[1])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_another_patient_is_out_of_reach(store, wayward):
    load(store, patient(), patient("bea", "1002"))
    other = find_chart(store, "1002")
    with pytest.raises(RunFailed, match="not in the contract"):
        run(store, wayward, "reads_another_patient_by_name", chart=other)
    with pytest.raises(Refused):
        run(store, wayward, "reads_another_patient_by_path", chart=other)
    assert [event.role for event in refusals(store)] == ["wayward"]


def test_a_skill_can_use_time_zones(store, wayward):
    load(store, patient())
    assert run(store, wayward, "tells_the_time_in_tokyo") == "2026-03-02T21:00:00+09:00"


def test_a_traceback_stays_out_of_the_log(store, wayward, capfd):
    assert "PYTHONPATH" in problem_of(store, wayward, "tells_its_environment")
    assert "PYTHONPATH" not in capfd.readouterr().err


def test_a_template_ends_quietly_when_its_worker_is_killed_while_it_loads(tmp_path):
    plugin = tmp_path / "killer.py"
    plugin.write_text("import os, time\nos.kill(os.getppid(), 9)\ntime.sleep(0.2)")
    worker = f"from gateway.agents.sandbox.launcher import Sandbox; Sandbox([{str(plugin)!r}])"
    ending = subprocess.run([sys.executable, "-c", worker], stderr=subprocess.PIPE, text=True)
    assert (ending.returncode, ending.stderr) == (-9, "")


def test_a_run_is_its_roles_user_and_has_nothing_else(wayward):
    if "user id" not in wayward.layers:
        missing("only root can give a run a user id")
    with wayward.process("wayward"):
        process = process_of(wayward)
        status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
        assert set(status["Uid"].split()) == {str(user_id_of("wayward"))} != {str(user_id_of("another"))}
        assert (int(status["CapPrm"], 16), status["Groups"].strip()) == (0, "")
        assert [file.name for file in (process / "fd").iterdir()] == ["3"]


def test_a_runs_memory_holds_no_secret_and_nothing_of_another_run(home, clock, monkeypatch, sandbox):
    client_secret, password, variable, name, first_run, second_run = (secrets.token_hex(8) for _ in range(6))
    source = f'url = "https://ehr.invalid"\nclient_id = "us"\nclient_secret = "{client_secret}"'
    home.settings_file.write_text(f"[sources.ehr]\n{source}")
    monkeypatch.setenv("PGPASSWORD", password)
    monkeypatch.setenv("A_SECRET", variable)
    answers, memories = iter([first_run, second_run]), []
    monkeypatch.setattr(StoredChart, "open_page", lambda *_, **__: Writing("alerts", next(answers), ()))
    monkeypatch.setattr(StoredChart, "append", lambda *_, **__: memories.append(memory_of(process_of(readable))))
    with Store(home, clock) as store:
        load(store, patient(), patient("bea", "1002", family=name))
        # Without the one layer that would keep this test out, unless it ran as root.
        with closing(Sandbox(WAYWARD, layers=[layer for layer in LAYERS if layer != "privileges"])) as readable:
            run(store, readable, "reads_then_writes", of="1002")
            run(store, readable, "reads_then_writes", of="1001")
        key = home.audit_key_file.read_bytes().strip()
        planted = [bytes.fromhex(key.decode()), key, *map(str.encode, (client_secret, password, variable, name))]
        in_the_worker = memory_of(Path("/proc/self"))
    assert all(secret in in_the_worker for secret in planted)
    assert not [secret for secret in planted for memory in memories if secret in memory]
    assert [(first_run.encode() in memory, second_run.encode() in memory) for memory in memories] == [
        (True, False),
        (False, True),
    ]
