"""What the commit of an agent's page involves, beyond the page."""

from collections.abc import Iterable, Mapping

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.access.policy import GATEWAY, Principal
from gateway.store.charts import ChartReader
from gateway.store.pages import append_page
from gateway.store.tables import Filing
from gateway.store.transaction import Transaction
from gateway.sync.push.outbox import withdraw
from skills.contract import Writing


def publish(transaction: Transaction, principal: Principal, record: str, writing: Writing, cause: str) -> None:
    """A withdrawn alert ends its flag in the EHR too."""
    page = append_page(transaction, principal, record, writing, cause)
    if writing.is_withdrawn and (filing := transaction.session.get(Filing, page)):
        withdraw(transaction, GATEWAY, filing)


def is_overtaken(chart: ChartReader, writings: Iterable[Writing], versions_read: Mapping[str, int]) -> bool:
    """Whether a result was corrected while the run was raising it. That correction found no alert to withdraw."""
    cited = [cite for each in writings for finding in each.findings if not finding.until for cite in finding.line.cites]
    versions = chart.document_versions() if cited else versions_read
    if all(versions.get(document) == versions_read.get(document) for document in SERIES_DOCUMENTS):
        return False
    return any(not (now := chart.current_of(cite)) or now.number != cite.version for cite in cited)
