"""What the commit of an agent's page involves, beyond the page."""

from collections.abc import Iterable, Mapping

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.access.policy import GATEWAY, Principal
from gateway.access.roles import SCHEDULES
from gateway.agents.schedules import look_again
from gateway.agents.services.calendar import APPOINTMENTS, holders_of
from gateway.store.charts import ChartReader
from gateway.store.pages import append_page, chart_of
from gateway.store.tables import Filing
from gateway.store.transaction import Transaction
from gateway.sync.push.states import withdraw
from skills.contract import Writing


def publish(transaction: Transaction, principal: Principal, record: str, writing: Writing, cause: str) -> str:
    """The page's id. A withdrawn alert ends its flag in the EHR too."""
    page = append_page(transaction, principal, record, writing, cause)
    if writing.is_withdrawn and (filing := transaction.session.get(Filing, page)):
        withdraw(transaction, GATEWAY, filing)
    if writing.document == SCHEDULES:
        look_again(transaction, chart_of(transaction.session, record))
    return page


def has_lost_a_slot(chart: ChartReader, writings: Iterable[Writing]) -> bool:
    """Whether another patient was given a time that this run is booking."""
    slots = [each.key for each in writings if each.document == APPOINTMENTS and not each.is_withdrawn]
    return bool(slots) and any(holder != chart.id for holder in holders_of(chart.session, slots).values())


def is_overtaken(chart: ChartReader, writings: Iterable[Writing], versions_read: Mapping[str, int]) -> bool:
    """Whether a result was corrected while the run was raising it. That correction found no alert to withdraw."""
    cited = [cite for each in writings for finding in each.findings if not finding.until for cite in finding.line.cites]
    versions = chart.document_versions() if cited else versions_read
    if all(versions.get(document) == versions_read.get(document) for document in SERIES_DOCUMENTS):
        return False
    return any(not (now := chart.current_of(cite)) or now.number != cite.version for cite in cited)
