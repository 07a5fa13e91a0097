"""Where a workflow is played: one copied chart, a clock that the story moves, and the real agents."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from textwrap import indent
from typing import cast
from zoneinfo import ZoneInfo

from sqlmodel import col, select

from connectors.contracts import Demographics, MedicationOrder, Metric, PharmacyConnector
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json, encode
from fhir_mapping.notes import plain_lines
from fhir_mapping.outline import outline
from fhir_mapping.wearables.reports import DoseReport, SymptomReport
from fhir_mapping.wearables.samples import Measurement, Sample, milliseconds_of
from gateway.access.policy import GATEWAY, Principal
from gateway.agents.schedules import enrol, start_due_runs
from gateway.agents.turn import Turn
from gateway.review.approving import Approval, approve
from gateway.review.timeline import timeline
from gateway.store.directory import find_record
from gateway.store.pages import writing_of
from gateway.store.slices import Window
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Record, Run
from gateway.store.tables.agents import Enrolment
from gateway.store.transaction import Transaction
from gateway.sync.charting import Charting
from gateway.sync.wearables.readings import ReadingIntake
from gateway.sync.wearables.reports import report_dose, report_symptom
from skills.medications.adherence import regular_orders

CLINICIAN = Principal("the demo's clinician", "clinician")
SOURCE = "scenario"


class StoryClock:
    def __init__(self, now: datetime) -> None:
        self.now = now

    def __call__(self) -> datetime:
        return self.now


class Stage:
    """The story only does what people and devices do. All else is the agents' own work."""

    def __init__(
        self, store: Store, clock: StoryClock, chart: str, work: Callable[[], None], tell: Callable[[str], None]
    ) -> None:
        """`work` returns once no run is left."""
        self.store, self.clock, self.chart = store, clock, chart
        self._work, self._tell = work, tell
        self._told = {(page.id, page.number) for page in self._versions()}

    @property
    def patient(self) -> Demographics:
        return self._look().patient

    @property
    def medicines(self) -> list[MedicationOrder]:
        return regular_orders(cast(PharmacyConnector, self._look().supplies[PharmacyConnector]))

    @contextmanager
    def scene(self, what: str) -> Iterator[None]:
        """Say what happens, let it happen, and tell what the agents make of it."""
        self._tell(f"\n{self._time(self.clock.now)}  {what}")
        yield
        self._settle()

    def wait(self, **duration: float) -> None:
        """Schedules run as they fall due."""
        end = self.clock.now + timedelta(**duration)
        self._settle()
        while self.clock.now < end:
            with self.store.database.snapshot() as session:
                due = session.exec(select(Enrolment.due_at)).all()
            self.clock.now = min([end, *(datetime.fromisoformat(at) if at else self.clock.now for at in due)])
            self._settle()

    def enrol(self) -> None:
        enrol(self.store, CLINICIAN, self.chart)

    def send(self, *resources: Json, is_live: bool = True) -> None:
        """As the EHR or the laboratory would."""

        def work(transaction: Transaction) -> None:
            charting = Charting(transaction, GATEWAY, SOURCE, is_live)
            record = charting.records.ensure(SOURCE, self.chart)
            if record.chart != self.chart:
                charting.records.link(GATEWAY, [record], self.chart, "number")
            for each in (resource | {"subject": {"reference": f"Patient/{self.chart}"}} for resource in resources):
                charting.add(outline(each, encode(each), SOURCE), record)
            charting.write()

        self.store.write(work)

    def wear(self, device: str, readings: Mapping[Metric, Sequence[float]]) -> None:
        """Readings a minute apart, of which the last is now."""
        now = milliseconds_of(self.clock.now)
        ReadingIntake(self.store, GATEWAY, find_record(self.store, self.chart), is_live=True).take(
            Measurement(metric, device, Sample(now - ago * 60_000, now - ago * 60_000, Decimal(str(value))), False)
            for metric, values in readings.items()
            for ago, value in enumerate(reversed(values))
        )

    def report_dose(self, order: MedicationOrder, missed_because: str | None = None) -> None:
        dose = DoseReport(self.clock.now, order.drug, missed_because is None, reason=missed_because or "")
        report_dose(self.store, GATEWAY, self.chart, dose)

    def report_symptom(self, text: str, severity: int) -> None:
        report_symptom(self.store, GATEWAY, self.chart, SymptomReport(self.clock.now, text, severity))

    def pages(self, document: str) -> list[AuthoredPage]:
        """The present version of each, oldest first."""
        return [page for page in self._versions() if page.current and page.document == document]

    def show(self, document: str, key: str = "") -> None:
        """Print the newest such page, if the agents have written one."""
        for page in [page for page in self.pages(document) if page.key.startswith(key)][-1:]:
            writing = writing_of(page)
            self._tell("\n" + indent("\n".join(plain_lines(writing.title, writing.lines)), "    | ", lambda _: True))

    def show_timeline(self) -> None:
        """From the signed events."""
        deeds = timeline(self.store, CLINICIAN, self.chart, Window()).items
        self._tell("\nThe timeline:" if deeds else "\nNothing was raised.")
        for deed in reversed(deeds):
            because = f", because {deed.cause.text}" if deed.cause else ""
            self._tell(f"    {deed.actor} {deed.verb} in {deed.document}{because}")

    def approve(self, key: str) -> None:
        for page in (page for page in self.pages("proposals") if page.status == "draft" and page.key.startswith(key)):
            with self.scene(f'A clinician approves "{writing_of(page).title}". No agent can.'):
                approve(self.store, CLINICIAN, "proposals", page.id, Approval(page.number))

    def _settle(self) -> None:
        start_due_runs(self.store)
        self._work()
        for page in self._versions():
            if (page.id, page.number) not in self._told and page.writer != CLINICIAN.name:
                version = f" (version {page.number})" if page.number > 1 else ""
                self._tell(f"    {page.writer} -> {page.document}: {writing_of(page).title}{version}")
            self._told.add((page.id, page.number))
        with self.store.database.snapshot() as session:
            if failed := session.exec(select(Run).where(Run.failures > 0, Run.state != "done")).first():
                raise ChartgateError(failed.role, failed.problem)

    def _versions(self) -> Sequence[AuthoredPage]:
        records = select(Record.id).where(Record.chart == self.chart)
        with self.store.database.snapshot() as session:
            query = select(AuthoredPage).where(col(AuthoredPage.record).in_(records))
            return session.exec(query.order_by(AuthoredPage.event)).all()

    def _look(self) -> Turn:
        cause = self.store.write(lambda transaction: transaction.note(GATEWAY, "run", self.chart, "skills", "demo"))
        return Turn(self.store, GATEWAY.role, self.chart, cause)

    def _time(self, moment: datetime) -> str:
        return f"{moment.astimezone(ZoneInfo(self.store.settings.time_zone)):%a %Y-%m-%d %H:%M}"
