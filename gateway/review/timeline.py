"""What agents and people have done on one chart, and what made them do it."""

from dataclasses import dataclass
from functools import cache, partial

from sqlalchemy import union
from sqlmodel import col, select

from fhir_mapping.pages.model import Line
from fhir_mapping.placement import WEARABLES
from fhir_mapping.wording import counted, one_line
from gateway.access.policy import GATEWAY, Principal
from gateway.memory.documents import AUTHORED_DOCUMENTS, RECORD_DOCUMENTS
from gateway.memory.resources import cited_lines
from gateway.review.paging.acknowledging import ACKNOWLEDGE
from gateway.store.charts import ChartReader
from gateway.store.pages import writing_of
from gateway.store.slices import Slice, Window
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, Run, Version

RESOURCES_QUOTED = 3

# These write no page of their own, and name a page's version as their cause.
_ABOUT_A_PAGE = (ACKNOWLEDGE, "approve", "file", "page")
_VERBS = {
    ACKNOWLEDGE: "acknowledged",
    "approve": "approved",
    "reject": "rejected",
    "resolve": "closed",
    "reopen": "sent back for review",
}


@dataclass(frozen=True)
class Cause:
    event: str
    text: str
    lines: list[Line]
    """Some of the resources that arrived, if that is what it was."""


@dataclass(frozen=True)
class Deed:
    event: str
    at: str
    actor: str
    is_agent: bool
    action: str
    verb: str
    """The action in words, as in "wrote" or "revised"."""
    document: str
    page: str
    title: str
    priority: str
    cause: Cause | None
    run: str | None


def timeline(store: Store, principal: Principal, chart_id: str, window: Window) -> Slice[Deed]:
    """Newest first."""
    with store.read_chart(principal, chart_id, "timeline") as chart:
        documents = [each for each in AUTHORED_DOCUMENTS if principal.may("read", each)]
        written = select(AuthoredPage.event).where(
            col(AuthoredPage.record).in_([record.id for record in chart.records]),
            col(AuthoredPage.document).in_(documents),
        )
        following = select(Event.id).where(col(Event.cause).in_(written), col(Event.action).in_(_ABOUT_A_PAGE))
        query = select(Event).where(col(Event.id).in_(union(written, following))).order_by(col(Event.id).desc())
        query = query.where(Event.id < one_line(window.cursor)) if window.cursor else query
        events = window.of(chart.session.exec(query.limit(window.limit + 1)).all(), lambda event: event.id)
        return Slice(_deeds(store, chart, events.items), events.next)


def is_by_agent(store: Store, event: Event) -> bool:
    return event.role in store.roles and store.roles[event.role].is_agent


def _deeds(store: Store, chart: ChartReader, events: list[Event]) -> list[Deed]:
    session, causes = chart.session, {event.cause for event in events}
    involved = col(AuthoredPage.event).in_({event.id for event in events} | causes)
    pages = {page.event: page for page in session.exec(select(AuthoredPage).where(involved))}
    on_chart = col(Run.record).in_([record.id for record in chart.records])
    woken = select(Run.role, Run.cause, Run.id).where(on_chart, col(Run.cause).in_(causes))
    runs = {(role, cause): id for role, cause, id in session.exec(woken)}
    explained, deeds = cache(partial(_cause, chart, pages)), []
    for event in events:
        page = pages.get(event.id) or pages[event.cause]
        is_prompted = (
            event.action == "append" and event.cause and (is_by_agent(store, event) or event.role == GATEWAY.role)
        )
        deeds.append(
            Deed(
                *(event.id, event.at, event.actor, is_by_agent(store, event), event.action, _verb(event, page)),
                *(page.document, page.id, writing_of(page).title, page.priority),
                cause=explained(event.cause) if is_prompted else None,
                run=runs.get((event.role, event.cause)),
            )
        )
    return deeds


def _verb(event: Event, page: AuthoredPage) -> str:
    if event.action in ("file", "page"):
        # The event's `page` is an id, then the step that was taken.
        step = event.page.partition(" ")[2]
        return f"outbox: {step}" if event.action == "file" else f"page {step}"
    if event.action == "append":
        return "withdrew" if page.status == "withdrawn" else "wrote" if page.number == 1 else "revised"
    return _VERBS.get(event.action, event.action)


def _cause(chart: ChartReader, pages: dict[str, AuthoredPage], id: str) -> Cause:
    event = chart.session.get_one(Event, id)
    if (page := pages.get(id)) and chart.principal.may("read", page.document):
        noun = AUTHORED_DOCUMENTS[page.document].noun
        return Cause(id, f"{event.actor} {_verb(event, page)} the {noun} “{writing_of(page).title}”", [])
    if event.document in RECORD_DOCUMENTS and chart.principal.may("read", event.document):
        arrived = chart.session.exec(select(Version).filter_by(event=id).order_by(col(Version.at).desc())).all()
        if arrived and any(record.id == event.record for record in chart.records):
            noun = RECORD_DOCUMENTS[event.document].noun
            what = "readings" if event.document == WEARABLES else counted(len(arrived), noun)
            return Cause(id, f"{what} arrived in {event.document}", cited_lines(chart, arrived[:RESOURCES_QUOTED]))
    if event.action == "schedule":
        return Cause(id, "its schedule fell due", [])
    if event.action == "run":
        return Cause(id, f"{event.actor} asked for it", [])
    return Cause(id, f"{event.actor}: {event.action} {event.document} {event.page}".rstrip(), [])
