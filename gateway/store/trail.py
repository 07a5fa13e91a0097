"""The audit trail as people and programs read it: searched, verified, or followed as it grows."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from sqlmodel import col, select

from fhir_mapping.wording import counted, one_line
from gateway.access.policy import Principal
from gateway.store.audit import Audit
from gateway.store.slices import Slice, Window
from gateway.store.store import Store
from gateway.store.tables import ChainHead, Event, Record

PROBLEMS_LISTED = 100
EVENTS_AT_ONCE = 1000


@dataclass(frozen=True)
class Verification:
    is_intact: bool
    problems: list[str]
    checked: dict[str, int]
    """How many rows of each table."""


@dataclass(frozen=True)
class Change:
    """That something was written, and where. It does not say what."""

    position: int
    at: str
    action: str
    document: str
    patient: str | None
    page: str
    priority: str


def search_trail(
    store: Store, principal: Principal, window: Window, *, actor: str = "", action: str = "", chart: str = ""
) -> Slice[Event]:
    """Newest first. Actor and action match by their beginning, and a chart by all the records that are in it now."""
    query = select(Event).order_by(col(Event.id).desc()).limit(window.limit + 1)
    for column, start in ((Event.actor, actor), (Event.action, action)):
        query = query.where(col(column).istartswith(one_line(start), autoescape=True)) if start else query
    if chart:
        query = query.where(col(Event.record).in_(select(Record.id).where(Record.chart == chart)))
    if window.cursor:
        query = query.where(Event.id < one_line(window.cursor))
    with store.read(principal, "audit", chart) as session:
        return window.of(session.exec(query).all(), lambda event: event.id)


def verify_trail(store: Store, principal: Principal) -> Verification:
    store.write(lambda transaction: transaction.write(principal, "administer", "audit", page="verification begun"))
    store.seal()
    audit = Audit(store)
    problems = list(islice(audit.problems(), PROBLEMS_LISTED))
    outcome = f"verification found {counted(len(problems), 'problem')}"
    store.write(lambda transaction: transaction.write(principal, "administer", "audit", page=outcome))
    return Verification(not problems, problems, dict(audit.checked))


def last_position(store: Store) -> int:
    with store.database.snapshot() as session:
        return session.exec(select(ChainHead.position)).one()


def changes_after(
    store: Store, principal: Principal, position: int, documents: Collection[str], only_chart: str = ""
) -> tuple[list[Change], int]:
    """Some of the next changes that the principal may read, and the position that this has looked as far as.

    Only sealed events have a position, so one that commits late is never skipped.
    """
    query = select(Event, Record.chart).outerjoin(Record, col(Record.id) == Event.record)
    query = query.where(col(Event.position) > position).order_by(col(Event.position)).limit(EVENTS_AT_ONCE)
    changes = []
    with store.database.snapshot() as session:
        for event, chart in session.exec(query):
            position = event.position or position
            is_change = event.action != "read" and not event.action.startswith("refused")
            is_wanted = is_change and (not documents or event.document in documents) and only_chart in ("", chart)
            if is_wanted and principal.may("read", event.document) and principal.chart in (None, chart):
                changes.append(
                    Change(position, event.at, event.action, event.document, chart, event.page, event.priority)
                )
    return changes, position
