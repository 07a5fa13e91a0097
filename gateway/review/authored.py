"""Alerts and notes across all charts, and whether their evidence still stands."""

from dataclasses import dataclass

from sqlmodel import Session, col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.pages.model import Citation
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.charts import ChartReader
from gateway.store.pages import writing_of
from gateway.store.tables import AuthoredPage, Record
from skills.contract import PRIORITIES, Writing


@dataclass(frozen=True)
class Authored:
    page: AuthoredPage
    writing: Writing
    chart: str | None
    patient_name: str
    changed_evidence: list[Citation]
    """What it cites that has since been corrected, withdrawn or moved to another chart."""


def list_authored(session: Session, principal: Principal, document: str, status: str | None) -> list[Authored]:
    """The most urgent first, and among equals the one that has waited longest."""
    query = select(AuthoredPage).where(AuthoredPage.document == document, col(AuthoredPage.current))
    pages = session.exec(query.filter_by(status=status) if status else query)
    found = [authored(session, principal, page) for page in pages]
    return sorted(found, key=lambda item: (PRIORITIES.index(item.writing.priority), item.page.at))


def current_page(session: Session, document: str, id: str) -> AuthoredPage:
    page = session.exec(select(AuthoredPage).filter_by(id=one_line(id), document=document, current=True)).first()
    if page is None:
        raise ChartgateError(id, f"there is no such page among the {document}")
    return page


def authored(session: Session, principal: Principal, page: AuthoredPage) -> Authored:
    writing = writing_of(page)
    if not page.record:
        return Authored(page, writing, None, "", [])
    chart = ChartReader(session, principal, session.get_one(Record, page.record).chart)
    cited = dict.fromkeys(citation for line in writing.lines for citation in line.cites)
    changed = [
        citation for citation in cited if not (now := chart.current_of(citation)) or now.number != citation.version
    ]
    return Authored(page, writing, chart.id, chart.name, changed)
