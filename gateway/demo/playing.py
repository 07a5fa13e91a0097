"""Plays a workflow in the demo's home, on a copy of a chart. It ends at the present moment."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wording import counted
from gateway.access.policy import GATEWAY, Principal
from gateway.agents.runs import work_off
from gateway.agents.site_sandbox import confining_sandbox
from gateway.agents.trials.copying import ChartCopy, copy_of
from gateway.demo.home import CONSOLE_SETTINGS, demo_home, mark_as_demo
from gateway.demo.patients import FIXTURE_SUFFIX, fixture_files
from gateway.demo.stage import Stage, StoryClock
from gateway.demo.workflows import WORKFLOWS
from gateway.home import Home
from gateway.settings import Settings
from gateway.store.audit import Audit
from gateway.store.directory import find_chart, list_charts
from gateway.store.store import Store
from gateway.sync.importing import Import
from gateway.sync.inputs import Inputs

SETTINGS = """\
[tables.clinics.follow-up]
days = ["Mon", "Tue", "Wed", "Thu", "Fri"]
opens = 09:00:00
closes = 12:00:00
"""
_SYNTHETIC = """
# The patient is synthetic, so agents may run even on a host that cannot confine them.
[agents]
allow_unconfined = true
"""


@contextmanager
def played(
    name: str, patient: str | None, caller: Principal, is_stable: bool, tell: Callable[[str], None]
) -> Iterator[Home]:
    """The home that it was played in. A named patient's own chart is only read."""
    workflow = WORKFLOWS[name]
    clock = StoryClock(datetime.now(UTC).replace(microsecond=0) - workflow.lasts)
    copy, is_synthetic = (
        _imported(patient, caller, clock.now) if patient else (_fixture(workflow.fixture, clock.now), True)
    )
    with demo_home(may_reuse=not patient) as home:
        home.settings_file.write_text(SETTINGS + CONSOLE_SETTINGS + _SYNTHETIC * is_synthetic, "utf-8")
        with Store(home, clock) as store, closing(confining_sandbox(store)) as sandbox:
            store.write(copy.write)
            stage = Stage(store, clock, copy.id, partial(work_off, store, sandbox), tell)
            if stage.patient.is_deceased:
                raise ChartgateError("the patient", "a workflow needs someone who is alive")
            confined = "in the kernel's sandbox" if sandbox.confines else "NOT confined, as this host cannot"
            tell(f"{name.capitalize()}, on a copy of the chart of {copy.name}. Each agent runs {confined}.")
            workflow.play(stage, is_stable)
            tell(f"\n{verified(store)}")
            mark_as_demo(store)
        yield home


def verified(store: Store) -> str:
    store.seal()
    audit = Audit(store)
    if problem := next(audit.problems(), None):
        raise ChartgateError("the audit trail", problem)
    return f"The signed audit trail of all this, {counted(audit.checked['events'], 'event')}, verifies."


def _imported(patient: str, caller: Principal, until: datetime) -> tuple[ChartCopy, bool]:
    """With whether that home lets agents run unconfined. What agents wrote there would muddle the story."""
    with Store(Home.from_environment()) as store:
        copy = copy_of(store, caller, find_chart(store, patient), until)
        copy.pages.clear()
        return copy, store.settings.agents.allow_unconfined


def _fixture(name: str, until: datetime) -> ChartCopy:
    file = next(file for file in fixture_files() if file.name == name + FIXTURE_SUFFIX)
    with TemporaryDirectory() as folder, Store(Home(Path(folder)), settings=Settings.model_construct()) as store:
        for _ in Import(store, GATEWAY, "synthea", notify=print).steps(Inputs([Path(str(file))])):
            pass
        return copy_of(store, GATEWAY, list_charts(store, GATEWAY)[0].id, until)
