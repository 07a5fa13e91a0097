from contextlib import closing

import pytest
from msgspec.structs import replace

from gateway.access.roles import ROLES, Subscription
from gateway.agents.sandbox.launcher import Sandbox
from gateway.store.tables import AuthoredPage, Event, Run
from tests.samples import oru, receive, rows, run_agents

KERNEL = "the kernel stopped it"
UNDECLARED = "the skill has not declared"
ROLE = "the role patient-agent may not"


@pytest.fixture(scope="module")
def wayward(sandbox):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("A_SECRET", "hunter2")
        with closing(Sandbox(["tests.agents.wayward_skills"])) as wayward:
            yield wayward


@pytest.fixture
def attempt(store, clock, wayward):
    def attempt(skill):
        woken = Subscription(frozenset({"labs"}), frozenset({"emergency"}), (skill,))
        store.roles["patient-agent"] = replace(ROLES["patient-agent"], skills=(skill,), subscribes=(woken,))
        receive(store, oru(clock.now))
        run_agents(store, wayward)
        (run,) = rows(store, Run)
        assert (run.failures, rows(store, AuthoredPage)) == (1, [])
        return run.problem

    return attempt


@pytest.mark.parametrize(
    ("skill", "problem"),
    [
        ("opens_a_file", KERNEL),
        ("opens_a_socket", KERNEL),
        ("forks", KERNEL),
        ("imports", KERNEL),
        ("prints_to_the_log", KERNEL),
        ("takes_all_memory", "MemoryError"),
        ("reads_another_document", ROLE),
        ("writes_another_document", ROLE),
        ("calls_another_connector", ROLE),
        ("reads_what_it_did_not_declare", UNDECLARED),
        ("writes_what_it_did_not_declare", UNDECLARED),
        ("cites_what_it_never_read", "has not read"),
        ("calls_outside_the_contract", "not in the contract"),
        ("sends_nonsense", "malformed"),
    ],
)
def test_a_skill_that_oversteps_is_stopped_and_recorded(store, attempt, skill, problem):
    assert problem in attempt(skill)
    assert any(event.action.startswith("refused") for event in rows(store, Event)) == (problem in (ROLE, UNDECLARED))


def test_a_run_inherits_no_environment_and_its_traceback_stays_out_of_the_log(attempt, capfd):
    problem = attempt("tells_its_environment")
    assert "PYTHONPATH" in problem
    assert "hunter2" not in problem
    assert "PYTHONPATH" not in capfd.readouterr().err
