"""Alerts, notes and proposals across all charts, each with where it stands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import batched

from sqlalchemy import select as select_columns
from sqlmodel import Session, col, func, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.notes import numbered_citations
from fhir_mapping.pages.model import Citation
from gateway.access.policy import Principal
from gateway.store.directory import Who, who_are
from gateway.store.pages import AMENDS, chart_of, current_page, writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Filing, Link, Record, Version, table_of
from gateway.store.tables.agents import OPEN_STATUS
from gateway.sync.push.basis import why_stale
from skills.contract import PRIORITIES, Writing

_AT_ONCE = 500


class Overtaken(ChartgateError):
    """The page is no longer as the person who is acting on it saw it."""


@dataclass(frozen=True)
class Authored:
    page: AuthoredPage
    writing: Writing
    patient: Who | None
    """None for an alert about a message that reached no chart."""
    changed_evidence: list[Citation]
    """What it cites that has since been corrected, withdrawn or moved to another chart."""
    filing: Filing | None
    needs_amending: str
    """Why a note that is already in the EHR is back for review."""

    @property
    def chart(self) -> str | None:
        return self.patient.id if self.patient else None

    @property
    def patient_name(self) -> str:
        return self.patient.name if self.patient else ""

    @property
    def awaits_review(self) -> bool:
        return self.page.status == OPEN_STATUS.get(self.page.document) or bool(self.needs_amending)


def list_authored(store: Store, principal: Principal, document: str, status: str | None = None) -> list[Authored]:
    """Those that await review first; then the most urgent; then the one that has waited longest."""
    query = select(AuthoredPage).where(AuthoredPage.document == document, col(AuthoredPage.current))
    with store.read(principal, document, page=status or "all") as session:
        pages = session.exec(query.filter_by(status=status) if status else query).all()
        found = [item for some in batched(pages, _AT_ONCE) for item in all_authored(session, principal, some)]
    return sorted(
        found, key=lambda item: (not item.awaits_review, PRIORITIES.index(item.writing.priority), item.page.at)
    )


def show_authored(store: Store, principal: Principal, document: str, id: str) -> Authored:
    with reading_page(store, principal, document, id) as (session, page):
        return authored(session, principal, page)


@contextmanager
def reading_page(store: Store, principal: Principal, document: str, id: str) -> Iterator[tuple[Session, AuthoredPage]]:
    """The read is recorded against the page's chart."""
    with store.database.snapshot() as session:
        chart = chart_of(session, current_page(session, document, id).record)
    with store.read(principal, document, chart, id) as session:
        yield session, current_page(session, document, id)


def as_read(session: Session, document: str, id: str, status: str, version: int | None = None) -> AuthoredPage:
    """The page, if it still has this status and, when one is named, this version."""
    page = current_page(session, document, id)
    if page.status != status:
        raise Overtaken(page.id, f"it is {page.status}, not {status}")
    if version not in (None, page.number):
        raise Overtaken(page.id, f"it is now at version {page.number}", "read it again")
    return page


def authored(session: Session, principal: Principal, page: AuthoredPage) -> Authored:
    return all_authored(session, principal, [page])[0]


def all_authored(session: Session, principal: Principal, pages: Sequence[AuthoredPage]) -> list[Authored]:
    """A few queries serve a whole batch."""
    writings = [writing_of(page) for page in pages]
    in_records = col(Record.id).in_({page.record for page in pages})
    charts = dict(session.exec(select(Record.id, Record.chart).where(in_records)).all())
    people = who_are(session, set(charts.values()))
    filings = {f.page: f for f in session.exec(select(Filing).where(col(Filing.page).in_([p.id for p in pages])))}
    standing = _standing(session, principal, {cite.id for each in writings for cite in numbered_citations(each.lines)})
    last_merge = session.exec(select(func.max(Link.event)).where(Link.reason != "number")).one() or ""
    found = []
    for page, writing in zip(pages, writings, strict=True):
        who, filing = people.get(charts.get(page.record, "")), filings.get(page.id)
        changed = [each for each in numbered_citations(writing.lines) if who and (who.id, each) not in standing]
        may_be_stale = page.document == "drafts" and (changed or last_merge > page.event)
        is_in_doubt = filing and filing.reference and may_be_stale and not _is_amended(session, page)
        staleness = why_stale(session, filing, page) if filing and is_in_doubt else ""
        found.append(Authored(page, writing, who, changed, filing, staleness))
    return found


def _standing(session: Session, principal: Principal, ids: set[str]) -> set[tuple[str, Citation]]:
    """The current version of each resource with one of these ids, and the chart that it is in."""
    versions = table_of(Version).c
    columns = col(Record.chart), versions.document, versions.source, versions.type, versions.id, versions.number
    query = select_columns(*columns).where(versions.record == Record.id, versions.current)
    return {
        (row.chart, Citation(row.source, row.type, row.id, row.number))
        for some in batched(ids, _AT_ONCE)
        for row in session.connection().execute(query.where(versions.id.in_(some)))
        if principal.may("read", row.document)
    }


def _is_amended(session: Session, note: AuthoredPage) -> bool:
    amendments = select(AuthoredPage.id).filter_by(record=note.record, current=True, key=AMENDS + note.id)
    return session.exec(amendments.where(AuthoredPage.status != "rejected")).first() is not None
