from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from queue import Queue
from threading import Barrier

import pytest

from fhir_mapping.errors import ChartgateError
from gateway.agents.host import run_skill
from gateway.agents.on_demand import begin, commit_or_redo, run_on_demand
from gateway.agents.runs import work_off
from gateway.agents.site_sandbox import site_sandbox
from gateway.agents.turn import Turn
from gateway.store.directory import find_chart
from gateway.store.pages import writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Run
from gateway.store.transaction import LONGEST_CHAIN
from tests.samples import OPERATOR, load, patient, rows

ROLES = """
[planner]
skills = ["add_to_plan"]
may = { read = ["demographics", "plans"], append = ["plans"] }

[ping]
skills = ["reply"]
may = { read = ["demographics"], append = ["consults"] }
subscribes = [{ documents = ["consults"], priorities = ["emergency"], skills = ["reply"] }]

[pong]
like = "ping"
"""


@pytest.fixture
def team(database, home, clock, sandbox):
    (home.path / "roles.toml").write_text(ROLES)
    home.settings_file.write_text(f'[agents]\nplugins = ["roles.toml", "{Path(__file__).with_name("team_plugin.py")}"]')
    with Store(home, clock) as store, closing(site_sandbox(store)) as own:
        load(store, patient())
        yield store, own, find_chart(store, "ada")


def test_fifty_concurrent_writers_to_one_care_plan_lose_no_update(team):
    (store, sandbox, chart), all_have_read, free = team, Barrier(50), Queue()
    free.put(sandbox)

    def write(number):
        def act(turn):
            run_skill(taken := free.get(), turn, "add_to_plan", {"text": str(number)})
            free.put(taken)

        act(turn := Turn(store, "planner", chart, begin(store, OPERATOR, "planner", chart, "test")))
        all_have_read.wait()
        commit_or_redo(turn, act)

    with ThreadPoolExecutor(50) as writers:
        list(writers.map(write, range(50)))
    (page,) = rows(store, AuthoredPage, current=True)
    assert (page.number, sorted(int(line.text) for line in writing_of(page).lines)) == (50, list(range(50)))


def test_agents_that_wake_each_other_for_ever_are_parked(team):
    store, sandbox, chart = team
    run_on_demand(store, sandbox, OPERATOR, "ping", chart, "reply", {}, write=True)
    work_off(store, sandbox)
    (parked,) = rows(store, Run, state="parked")
    assert (len(rows(store, AuthoredPage)), "woken each other" in parked.problem) == (LONGEST_CHAIN, True)


@pytest.mark.parametrize(
    ("role", "cause"),
    [
        ('like = "nobody"', "there is no such role"),
        ('like = "clinician"', "must be a new agent"),
        ('like = "responder-agent"', "on the general queue"),
        ('like = "task-agent"\nschedule = { every_hours = 0.1, skills = [] }', "every_hours"),
        ('like = "task-agent"\nschedule = { every_hours = 1, skills = ["notify_code"] }', "notify_code"),
    ],
)
def test_a_role_that_is_wrong_is_named_with_its_file(home, role, cause):
    (home.path / "roles.toml").write_text(f"[ours]\n{role}")
    home.settings_file.write_text('[agents]\nplugins = ["roles.toml"]')
    with pytest.raises(ChartgateError, match=f"roles.toml.*ours.*{cause}"):
        Store(home)
