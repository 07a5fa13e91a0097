"""What an approval rested on: who the patient was, and the evidence as it then stood."""

from sqlmodel import Session, col, func, select

from fhir_mapping.notes import numbered_citations
from fhir_mapping.placement import RETRACTED
from gateway.access.policy import GATEWAY
from gateway.store.charts import ChartReader
from gateway.store.pages import chart_of, writing_of
from gateway.store.tables import AuthoredPage, Filing, Link


def basis_of(session: Session, page: AuthoredPage) -> str:
    """The chart, its count of merges, and the present version of each thing cited, which is 0 for one that is gone."""
    chart = ChartReader(session, GATEWAY, chart_of(session, page.record))
    links = select(func.count()).where(col(Link.record).in_([r.id for r in chart.records]), Link.reason != "number")
    versions = map(chart.current_of, numbered_citations(writing_of(page).lines))
    numbers = (version.number if version and version.section != RETRACTED else 0 for version in versions)
    return " ".join([f"{chart.id}/{session.exec(links).one()}", *map(str, numbers)])


def why_stale(session: Session, filing: Filing, page: AuthoredPage) -> str:
    """Once it is filed, only a corrected result or a retraction counts: problems and orders change in due course."""
    (identity, *numbers), (identity_then, *numbers_then) = basis_of(session, page).split(), filing.basis.split()
    if identity != identity_then:
        return "the chart has been merged or parted since it was approved"
    changed = [
        citation.reference
        for citation, now, then in zip(numbered_citations(writing_of(page).lines), numbers, numbers_then, strict=True)
        if now != then and (not filing.reference or now == "0" or citation.type == "Observation")
    ]
    return f"its evidence has changed since it was approved: {', '.join(changed)}" if changed else ""
