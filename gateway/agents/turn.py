"""One role's turn on one chart: what it is given, and the commit of what it wrote."""

from connectors.contracts import Demographics, LabConnector, PharmacyConnector
from gateway.access.policy import Principal
from gateway.agents.services import StoredChart, StoredLabs, StoredPharmacy
from gateway.store.charts import ChartReader
from gateway.store.pages import append_page
from gateway.store.store import Store
from gateway.store.tables import Event, Record, Run
from gateway.store.transaction import Transaction
from skills.contract import Chart


class Turn:
    def __init__(self, store: Store, run: Run, role: str) -> None:
        self._run = run
        with store.database.snapshot() as session:
            self.chart_id = session.get_one(Record, run.record).chart
            self.principal = Principal(role, role, self.chart_id)
            self._versions = ChartReader(session, self.principal, self.chart_id).document_versions()
            context = (store, self.principal, self.chart_id, session.get_one(Event, run.cause))
        self._chart = StoredChart(*context)
        self.patient = self._chart.demographics()
        self.supplies: dict[type, object] = {
            Chart: self._chart,
            Demographics: self.patient,
            LabConnector: StoredLabs(*context),
            PharmacyConnector: StoredPharmacy(*context),
        }

    def commit(self, transaction: Transaction) -> bool:
        """Write all that was appended, unless one of those documents has changed since the turn began."""
        chart = ChartReader(transaction.session, self.principal, self.chart_id)
        versions, writings = chart.document_versions(), self._chart.writings
        has_moved = all(record.id != self._run.record for record in chart.records)
        if has_moved or any(versions.get(w.document) != self._versions.get(w.document) for w in writings):
            return False
        for writing in writings:
            append_page(transaction, self.principal, self._run.record, writing, self._run.cause)
        return True
