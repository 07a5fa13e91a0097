"""One role's turn on one chart: what it is given, and the commit of what it wrote."""

from typing import Any

from connectors.contracts import (
    CalendarConnector,
    Citation,
    Demographics,
    LabConnector,
    PharmacyConnector,
    WearableConnector,
)
from gateway.access.policy import Principal
from gateway.agents.publishing import has_lost_a_slot, is_overtaken, publish
from gateway.agents.schedules import SCHEDULED
from gateway.agents.services.calendar import StoredCalendar
from gateway.agents.services.chart import StoredChart
from gateway.agents.services.labs import StoredLabs
from gateway.agents.services.pharmacy import StoredPharmacy
from gateway.agents.services.wearables import StoredWearables
from gateway.store.charts import ChartReader
from gateway.store.pages import chart_of, current_page, is_news
from gateway.store.store import Store
from gateway.store.tables import Event
from gateway.store.tables.agents import Step
from gateway.store.transaction import Transaction
from skills.contract import Agent, Chart, Now, Writing
from skills.tables import Tables


class Turn:
    def __init__(
        self, store: Store, role: str, record: str, cause: str, depth: int = 0, steps: list[Step] | None = None
    ) -> None:
        self.store = store
        self.steps = [] if steps is None else steps
        self.problem = ""
        """What went wrong without failing the run."""
        self.shown: set[Citation] = set()
        """All that it has been given, and so may cite."""
        self.written: list[Writing] = []
        self._depth = depth
        self.record = record
        with store.database.snapshot() as session:
            self.chart_id = chart_of(session, record)
            self.principal = Principal(role, role, self.chart_id, store.roles[role])
            self.cause = session.get_one(Event, cause)
            self._versions = ChartReader(session, self.principal, self.chart_id).document_versions()
        context = (store, self.principal, self.chart_id, self.cause)
        self.chart = chart = StoredChart(*context)
        self.agent = Agent(role, self.principal.grants.specialty)
        self.writings = chart.writings
        self.patient = chart.demographics()
        self.now = Now(store.local_now())
        self.supplies: dict[Any, object] = {
            Agent: self.agent,
            Chart: chart,
            Demographics: self.patient,
            Now: self.now,
            Tables: store.tables,
            LabConnector: StoredLabs(*context),
            PharmacyConnector: StoredPharmacy(*context),
            WearableConnector: StoredWearables(*context),
            CalendarConnector: StoredCalendar(*context),
        }

    @property
    def routine(self) -> list[str]:
        """The skills that the role runs on this turn's cause."""
        role = self.principal.grants
        if self.cause.action == SCHEDULED:
            return list(role.scheduled)
        return role.routine(self.cause.document, self.cause.priority)

    @property
    def trace(self) -> list[Step]:
        return [*self.steps, *(Step("write", each.document, each.title) for each in self.written)]

    def commit(self, transaction: Transaction) -> bool:
        """Write all that was appended, unless one of those documents has changed since the turn began."""
        chart = ChartReader(transaction.session, self.principal, self.chart_id)
        versions = chart.document_versions()
        has_moved = all(record.id != self.record for record in chart.records)
        if has_moved or any(versions.get(w.document) != self._versions.get(w.document) for w in self.writings):
            return False
        if is_overtaken(chart, self.writings, self._versions) or has_lost_a_slot(chart, self.writings):
            return False
        transaction.depth, self.written = self._depth + 1, []
        for writing in (each for each in self.writings if is_news(transaction.session, self.chart_id, each)):
            page = publish(transaction, self.principal, self.record, writing, self.cause.id)
            self.written.append(writing)
            if self._wants_wording(writing):
                drafted = current_page(transaction.session, writing.document, page).event
                transaction.start_run(
                    self.agent.role, self.record, writing.document, writing.priority, drafted, "model"
                )
        return True

    def _wants_wording(self, writing: Writing) -> bool:
        is_by_code = all(step.action != "model" for step in self.steps)
        is_note = writing.document == "drafts" and bool(writing.key) and not writing.is_withdrawn
        return is_note and is_by_code and self.principal.grants.words_notes and self.store.settings.model is not None
