"""One authored page, with all that a clinician needs in order to judge it."""

from dataclasses import dataclass, field
from typing import Literal

from sqlmodel import col, select

from fhir_mapping.notes import numbered_citations
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.placement import RETRACTED, SERIES_DOCUMENTS
from gateway.access.policy import Principal
from gateway.memory.resources import cited_lines, versions_of
from gateway.review.authored import reading_page
from gateway.review.filing_targets import Target, filing_targets
from gateway.review.timeline import is_by_agent
from gateway.review.worklists import REVIEWED, Headline, Work, as_work, open_on
from gateway.store.charts import ChartReader
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, Version

NEWER_RESULTS_SHOWN = 10


@dataclass(frozen=True)
class Evidence:
    number: int
    citation: Citation
    state: Literal["unchanged", "changed", "withdrawn", "gone", "uncharted"]
    as_cited: Line | None
    now: Line | None
    """What has taken its place."""


@dataclass(frozen=True)
class PageVersion:
    """One version of the page."""

    version: int
    at: str
    by: str
    action: str
    is_agent: bool


@dataclass(frozen=True)
class Dossier:
    work: Work
    evidence: list[Evidence]
    history: list[PageVersion]
    newer_results: list[Line] = field(default_factory=list)
    """Of the tests that it cites, results that have arrived since it was drafted."""
    targets: list[Target] = field(default_factory=list)
    also_to_review: list[Headline] = field(default_factory=list)


def dossier(store: Store, principal: Principal, document: str, id: str) -> Dossier:
    with reading_page(store, principal, document, id) as (session, page):
        (work,) = as_work(session, principal, [page])
        events = select(AuthoredPage.number, Event).where(AuthoredPage.id == page.id, AuthoredPage.event == Event.id)
        versions = session.exec(events.order_by(col(AuthoredPage.number))).all()
        history = [PageVersion(n, e.at, e.actor, e.action, is_by_agent(store, e)) for n, e in versions]
        numbers = numbered_citations(work.authored.writing.lines)
        if not work.authored.chart:
            return Dossier(work, [Evidence(n, c, "uncharted", None, None) for c, n in numbers.items()], history)
        chart = ChartReader(session, principal, work.authored.chart)
        held = {citation: versions_of(chart, citation) for citation in numbers}
        evidence = [_evidence(chart, number, citation, held[citation]) for citation, number in numbers.items()]
        # A person's edit does not bring the evidence up to date. An agent's new draft does.
        drafted = max((e.id for _, e in versions if is_by_agent(store, e) and e.action == "append"), default=page.event)
        newer = _newer_results(chart, [v for each in held.values() for v in each], drafted)
        targets = filing_targets(store, chart, document) if document in (*REVIEWED, "alerts") else []
        others = [each for each in open_on(chart, *REVIEWED) if each.id != page.id]
        return Dossier(work, evidence, history, newer, targets, others)


def _evidence(chart: ChartReader, number: int, citation: Citation, versions: list[Version]) -> Evidence:
    then = next(iter(cited_lines(chart, [each for each in versions if each.number == citation.version])), None)
    if not (now := next((each for each in versions if each.current), None)):
        return Evidence(number, citation, "gone", then, None)
    if now.number == citation.version:
        return Evidence(number, citation, "unchanged", then, None)
    return Evidence(
        number, citation, "withdrawn" if now.section == RETRACTED else "changed", then, *cited_lines(chart, [now])
    )


def _newer_results(chart: ChartReader, cited: list[Version], drafted: str) -> list[Line]:
    results = [each for each in cited if each.document in SERIES_DOCUMENTS and each.section != RETRACTED]
    newer = chart.versions(
        col(Version.document).in_(SERIES_DOCUMENTS),
        col(Version.section).in_({each.section for each in results}),
        col(Version.id).not_in({each.id for each in results}),
        Version.at >= min((each.at for each in results), default=""),
        Version.event > drafted,
        limit=NEWER_RESULTS_SHOWN,
    )
    return cited_lines(chart, newer)
