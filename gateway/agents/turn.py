"""One role's turn on one chart: what it is given, and the commit of what it wrote."""

from typing import Any
from zoneinfo import ZoneInfo

from connectors.contracts import Demographics, LabConnector, PharmacyConnector, WearableConnector
from gateway.access.policy import Principal
from gateway.agents.publishing import is_overtaken, publish
from gateway.agents.services import StoredChart
from gateway.agents.stored_results import StoredLabs, StoredPharmacy
from gateway.agents.wearable_service import StoredWearables
from gateway.store.charts import ChartReader
from gateway.store.pages import chart_of
from gateway.store.store import Store
from gateway.store.tables import Event
from gateway.store.tables.agents import Step
from gateway.store.transaction import Transaction
from skills.contract import Chart, Now
from skills.tables import Tables


class Turn:
    def __init__(
        self, store: Store, role: str, record: str, cause: str, depth: int = 0, steps: list[Step] | None = None
    ) -> None:
        self.store = store
        self.steps = [] if steps is None else steps
        self.problem = ""
        """What went wrong without failing the run."""
        self._depth = depth
        self._record = record
        with store.database.snapshot() as session:
            self.chart_id = chart_of(session, record)
            self.principal = Principal(role, role, self.chart_id, store.roles[role])
            self.cause = session.get_one(Event, cause)
            self._versions = ChartReader(session, self.principal, self.chart_id).document_versions()
        context = (store, self.principal, self.chart_id, self.cause)
        chart = StoredChart(*context)
        self.writings = chart.writings
        self.patient = chart.demographics()
        self.now = Now(store.clock().astimezone(ZoneInfo(store.settings.time_zone)))
        self.supplies: dict[Any, object] = {
            Chart: chart,
            Demographics: self.patient,
            Now: self.now,
            Tables: store.tables,
            LabConnector: StoredLabs(*context),
            PharmacyConnector: StoredPharmacy(*context),
            WearableConnector: StoredWearables(*context),
        }

    @property
    def routine(self) -> list[str]:
        """The skills that the role runs on this turn's cause."""
        return self.principal.grants.routine(self.cause.document, self.cause.priority)

    def commit(self, transaction: Transaction) -> bool:
        """Write all that was appended, unless one of those documents has changed since the turn began."""
        chart = ChartReader(transaction.session, self.principal, self.chart_id)
        versions = chart.document_versions()
        has_moved = all(record.id != self._record for record in chart.records)
        if has_moved or any(versions.get(w.document) != self._versions.get(w.document) for w in self.writings):
            return False
        if is_overtaken(chart, self.writings, self._versions):
            return False
        transaction.depth = self._depth + 1
        for writing in self.writings:
            publish(transaction, self.principal, self._record, writing, self.cause.id)
        return True
