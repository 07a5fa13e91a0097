"""What awaits a clinician, a slice at a time: alerts, the triage queue, notes and proposals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from sqlalchemy import case, exists
from sqlalchemy import select as select_columns
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, select

from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.review.authored import Authored, all_authored
from gateway.review.paging.acknowledging import ACKNOWLEDGE, ACKNOWLEDGEABLE
from gateway.review.paging.locations import places_of
from gateway.store.charts import ChartReader
from gateway.store.pages import open_pages, writing_of
from gateway.store.slices import Slice, Window
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, PagerMessage, Record, TechnicalAlert
from gateway.store.tables.agents import OPEN_STATUS
from skills.contract import PRIORITIES

REVIEWED = ("drafts", "proposals")

_URGENCY = case({priority: rank for rank, priority in enumerate(PRIORITIES)}, value=AuthoredPage.priority)
_IS_ACKNOWLEDGED = exists().where(col(Event.cause) == AuthoredPage.event, col(Event.action) == ACKNOWLEDGE)
# A revision must not send a patient to the back of the queue.
_FIRST = aliased(AuthoredPage)
_SINCE = select(_FIRST.at).where(_FIRST.id == AuthoredPage.id, _FIRST.number == 1).scalar_subquery()
# By the kind of a technical alert, or by the backlog that it is about.
_BLIND_SPOTS = {
    "silence": "a feed has gone quiet",
    **dict.fromkeys(("no worker", "emergency_runs", "general_runs"), "the agents are behind"),
}


@dataclass(frozen=True)
class Acknowledgement:
    by: str
    at: str
    is_current: bool
    """False if the page has changed since."""


@dataclass(frozen=True)
class Paged:
    recipient: str
    state: str


@dataclass(frozen=True)
class Work:
    authored: Authored
    since: str
    """When its first version was written."""
    location: str
    acknowledgement: Acknowledgement | None
    paged: list[Paged]


@dataclass(frozen=True)
class OpenCount:
    all: int
    emergency: int
    urgent: int
    unseen_emergencies: int


@dataclass(frozen=True)
class Headline:
    document: str
    id: str
    priority: str
    title: str


def worklist(
    store: Store, principal: Principal, document: str, window: Window, *, status: str = "", chart: str = ""
) -> Slice[Work]:
    """Unless a status is named, the open ones: the most urgent, then what nobody has seen, then the oldest.

    In any other status, the latest come first.
    """
    is_open = (status := one_line(status) or OPEN_STATUS[document]) == OPEN_STATUS[document]
    order = (_URGENCY, _IS_ACKNOWLEDGED, _SINCE) if is_open else (col(AuthoredPage.at).desc(),)
    query = select(AuthoredPage).filter_by(document=document, current=True, status=status)
    if chart:
        query = query.where(col(AuthoredPage.record).in_(select(Record.id).where(Record.chart == chart)))
    with store.read(principal, document, chart, status) as session:
        query = query.order_by(*order, AuthoredPage.id)
        is_by_level = is_open and document == "triage"
        pages = (
            window.within(sorted(session.exec(query), key=_level))
            if is_by_level
            else window.by_position(session, query)
        )
        return Slice(as_work(session, principal, pages.items), pages.next)


def open_counts(store: Store, principal: Principal) -> dict[str, OpenCount]:
    """For each list that the principal may read. They are no one patient's data, so this is not recorded."""
    lists = (*ACKNOWLEDGEABLE, *REVIEWED, "population", "appointments")
    documents = [each for each in lists if principal.may("read", each) and not principal.chart]
    unseen = func.count().filter(col(AuthoredPage.priority) == "emergency", ~_IS_ACKNOWLEDGED)
    by_priority = (func.count().filter(col(AuthoredPage.priority) == each) for each in ("emergency", "urgent"))
    query = select_columns(func.count(), *by_priority, unseen).select_from(AuthoredPage).filter_by(current=True)
    counts = {}
    with store.database.snapshot() as session:
        for document in documents:
            waiting = query.filter_by(document=document, status=OPEN_STATUS[document])
            counts[document] = OpenCount(*map(int, session.connection().execute(waiting).one()))
    return counts


def blind_spots(store: Store) -> list[str]:
    """Why an empty board may not mean that all is well."""
    with store.database.snapshot() as session:
        troubles = session.exec(select(TechnicalAlert)).all()
    names = {each.subject if each.kind == "backlog" else each.kind for each in troubles}
    return sorted({_BLIND_SPOTS[name] for name in names & _BLIND_SPOTS.keys()})


def open_on(chart: ChartReader, *documents: str) -> list[Headline]:
    """The most urgent first."""
    readable = (document for document in documents if chart.principal.may("read", document))
    pages = [page for document in readable for page in open_pages(chart.session, chart.id, document)]
    pages.sort(key=lambda page: PRIORITIES.index(page.priority))
    return [Headline(page.document, page.id, page.priority, writing_of(page).title) for page in pages]


def as_work(session: Session, principal: Principal, pages: Sequence[AuthoredPage]) -> list[Work]:
    @cache
    def place(chart: str | None) -> str:
        return next(iter(places_of(ChartReader(session, principal, chart))), "") if chart else ""

    is_listed = col(AuthoredPage.id).in_([page.id for page in pages])
    began = dict(session.exec(select(AuthoredPage.id, AuthoredPage.at).where(is_listed).filter_by(number=1)).all())
    seen, paged = _acknowledgements(session, pages), _paged(session, pages)
    return [
        Work(
            item, began[page.id], place(item.chart) if page.status == "open" else "", seen.get(page.id), paged[page.id]
        )
        for page, item in zip(pages, all_authored(session, principal, pages), strict=True)
    ]


def _level(page: AuthoredPage) -> tuple[int, int]:
    """Several levels of triage share a priority."""
    return PRIORITIES.index(page.priority), getattr(writing_of(page).entry, "level", 0)


def _acknowledgements(session: Session, pages: Sequence[AuthoredPage]) -> dict[str, Acknowledgement]:
    """Each page's latest."""
    versions = select(AuthoredPage.event).where(col(AuthoredPage.id).in_([page.id for page in pages]))
    query = select(Event).where(col(Event.cause).in_(versions), Event.action == ACKNOWLEDGE).order_by(Event.cause)
    current = {page.event for page in pages}
    return {event.page: Acknowledgement(event.actor, event.at, event.cause in current) for event in session.exec(query)}


def _paged(session: Session, pages: Sequence[AuthoredPage]) -> defaultdict[str, list[Paged]]:
    """Each recipient's latest message about each alert."""
    query = select(PagerMessage).where(col(PagerMessage.alert).in_([page.id for page in pages])).filter_by(kind="alert")
    latest = {
        (message.alert, message.recipient): message.state for message in session.exec(query.order_by(PagerMessage.id))
    }
    paged = defaultdict(list)
    for (alert, recipient), state in latest.items():
        paged[alert].append(Paged(recipient, state))
    return paged
