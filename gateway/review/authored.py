"""Alerts, notes and proposals across all charts, each with where it stands."""

from dataclasses import dataclass

from sqlmodel import Session, col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.notes import numbered_citations
from fhir_mapping.pages.model import Citation
from gateway.access.policy import Principal
from gateway.store.charts import ChartReader
from gateway.store.pages import AMENDS, OPEN_STATUS, chart_of, current_page, writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Filing
from gateway.sync.push.basis import why_stale
from skills.contract import PRIORITIES, Writing


class Overtaken(ChartgateError):
    """The page is no longer as the person who is acting on it saw it."""


@dataclass(frozen=True)
class Authored:
    page: AuthoredPage
    writing: Writing
    chart: str | None
    patient_name: str
    changed_evidence: list[Citation]
    """What it cites that has since been corrected, withdrawn or moved to another chart."""
    filing: Filing | None
    needs_amending: str
    """Why a note that is already in the EHR is back for review."""

    @property
    def awaits_review(self) -> bool:
        return self.page.status == OPEN_STATUS[self.page.document] or bool(self.needs_amending)


def list_authored(store: Store, principal: Principal, document: str, status: str | None = None) -> list[Authored]:
    """Those that await review first; then the most urgent; then the one that has waited longest."""
    query = select(AuthoredPage).where(AuthoredPage.document == document, col(AuthoredPage.current))
    with store.read(principal, document, page=status or "all") as session:
        pages = session.exec(query.filter_by(status=status) if status else query).all()
        found = [authored(session, principal, page) for page in pages]
    return sorted(
        found, key=lambda item: (not item.awaits_review, PRIORITIES.index(item.writing.priority), item.page.at)
    )


def show_authored(store: Store, principal: Principal, document: str, id: str) -> Authored:
    with store.database.snapshot() as session:
        chart = chart_of(session, current_page(session, document, id).record)
    with store.read(principal, document, chart, id) as session:
        return authored(session, principal, current_page(session, document, id))


def as_read(session: Session, document: str, id: str, status: str, version: int | None = None) -> AuthoredPage:
    """The page, if it still has this status and, when one is named, this version."""
    page = current_page(session, document, id)
    if page.status != status:
        raise Overtaken(page.id, f"it is {page.status}, not {status}")
    if version not in (None, page.number):
        raise Overtaken(page.id, f"it is now at version {page.number}", "read it again")
    return page


def authored(session: Session, principal: Principal, page: AuthoredPage) -> Authored:
    writing, filing = writing_of(page), session.get(Filing, page.id)
    if not page.record:
        return Authored(page, writing, None, "", [], filing, "")
    chart = ChartReader(session, principal, chart_of(session, page.record))
    cited = numbered_citations(writing.lines)
    changed = [each for each in cited if not (now := chart.current_of(each)) or now.number != each.version]
    is_filed_note = filing and filing.reference and page.document == "drafts" and not _is_amended(session, page)
    staleness = why_stale(session, filing, page) if filing and is_filed_note else ""
    return Authored(page, writing, chart.id, chart.name, changed, filing, staleness)


def _is_amended(session: Session, note: AuthoredPage) -> bool:
    amendments = select(AuthoredPage.id).filter_by(record=note.record, current=True, key=AMENDS + note.id)
    return session.exec(amendments.where(AuthoredPage.status != "rejected")).first() is not None
