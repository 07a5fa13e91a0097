"""Pages that agents and people write. Each change, of text or of status, is a new version."""

import secrets
from collections.abc import Sequence
from hashlib import sha256

import msgspec
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fhir_mapping.errors import NotFound
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal, authorise
from gateway.access.roles import Action
from gateway.store.tables import AuthoredPage, Event, Record, table_of
from gateway.store.tables.agents import OPEN_STATUS
from gateway.store.transaction import Transaction
from skills.contract import Priority, Writing

LOGGED = "recorded"
WITHDRAWN = "withdrawn"
PAST_PAGES_READ = 20
DECISIONS_READ = 200
AMENDS = "amends "
"""With a note's id, the key of its amendment."""


def writing_of(page: AuthoredPage) -> Writing:
    return msgspec.json.decode(page.content, type=Writing)


def find_open(session: Session, chart: str, document: str, key: str) -> AuthoredPage | None:
    """An empty `chart` finds the pages of no chart, such as an alert about a held message."""
    if not key or document not in OPEN_STATUS:
        return None
    return session.exec(_newest_first(chart, document, OPEN_STATUS[document]).filter_by(key=key)).first()


def open_pages(session: Session, chart: str, document: str) -> Sequence[AuthoredPage]:
    return session.exec(_newest_first(chart, document, OPEN_STATUS[document])).all() if document in OPEN_STATUS else ()


def past_pages(session: Session, chart: str, document: str, key: str) -> Sequence[AuthoredPage]:
    """An empty `key` finds those of any."""
    query = _newest_first(chart, document, "resolved" if document in OPEN_STATUS else LOGGED)
    return session.exec((query.filter_by(key=key) if key else query).limit(PAST_PAGES_READ)).all()


def decided_pages(session: Session, chart: str, document: str) -> Sequence[AuthoredPage]:
    query = _newest_first(chart, document, "approved", "rejected", "cancelled", "resolved")
    return session.exec(query.limit(DECISIONS_READ)).all()


def _newest_first(chart: str, document: str, *statuses: str) -> SelectOfScalar[AuthoredPage]:
    records = select(Record.id).where(Record.chart == chart) if chart else [""]
    return (
        select(AuthoredPage)
        .where(col(AuthoredPage.record).in_(records), col(AuthoredPage.current))
        .where(AuthoredPage.document == document, col(AuthoredPage.status).in_(statuses))
        .order_by(col(AuthoredPage.at).desc(), col(AuthoredPage.event).desc())
    )


def current_page(session: Session, document: str, id: str) -> AuthoredPage:
    page = session.exec(select(AuthoredPage).filter_by(id=one_line(id), document=document, current=True)).first()
    if page is None:
        raise NotFound(id, f"there is no such page among the {document}")
    return page


def append_page(transaction: Transaction, principal: Principal, record: str, writing: Writing, cause: str) -> str:
    """The page's id."""
    chart = chart_of(transaction.session, record)
    if writing.is_withdrawn or writing.corrects:
        # To be allowed to raise an alert is not to be allowed to make one go away.
        authorise(principal, "append", chart, "withdrawals")
    previous = _previous(transaction.session, chart, writing)
    if previous and writing_of(previous) == writing:
        return previous.id
    if previous and writing.document == "drafts" and principal.grants.skills and _was_edited(transaction, previous):
        previous = None  # A person has edited that draft, so the agent's goes beside it.
    standing = previous.status if previous else OPEN_STATUS.get(writing.document, LOGGED)
    status = WITHDRAWN if writing.is_withdrawn else standing
    return _add_version(transaction, principal, "append", record, writing, status, previous, cause)


def _was_edited(transaction: Transaction, page: AuthoredPage) -> bool:
    appended = select(Event.actor).where(
        Event.id == AuthoredPage.event, Event.action == "append", AuthoredPage.id == page.id
    )
    return any(writer not in transaction.roles for writer in transaction.session.exec(appended))


def is_news(session: Session, chart: str, writing: Writing) -> bool:
    previous = _previous(session, chart, writing)
    return previous is None or writing_of(previous) != writing


def _previous(session: Session, chart: str, writing: Writing) -> AuthoredPage | None:
    still_open = find_open(session, chart, writing.document, writing.key)
    if not writing.corrects:
        return still_open
    pages = (still_open, *past_pages(session, chart, writing.document, writing.key))
    return next((page for page in pages if page and writing.corrects[0] in writing_of(page).findings), still_open)


def revise_page(transaction: Transaction, principal: Principal, page: AuthoredPage, writing: Writing) -> None:
    _add_version(transaction, principal, "append", page.record, writing, page.status, page, cause=page.event)


def restate_page(
    transaction: Transaction, principal: Principal, action: Action, page: AuthoredPage, status: str
) -> None:
    # A change of status corrects nothing, and must not be paged as if it did.
    writing = msgspec.structs.replace(writing_of(page), corrects=())
    _add_version(transaction, principal, action, page.record, writing, status, page, cause=page.event)


def _add_version(
    transaction: Transaction,
    principal: Principal,
    action: Action,
    record: str,
    writing: Writing,
    status: str,
    previous: AuthoredPage | None,
    cause: str,
) -> str:
    content = msgspec.json.encode(writing)
    row = {
        "id": previous.id if previous else secrets.token_hex(6),
        "number": previous.number + 1 if previous else 1,
        "record": record,
        "document": writing.document,
        "key": writing.key,
        "priority": writing.priority,
        "status": status,
        "current": True,
        "at": transaction.now,
        "writer": principal.name,
        "digest": sha256(content).digest(),
        "content": content,
    }
    transaction.write(
        *(principal, action, writing.document, [(table_of(AuthoredPage), row)]),
        record=record,
        chart=chart_of(transaction.session, record),
        page=str(row["id"]),
        priority=_waking_priority(action, writing, previous) if record else None,
        cause=cause,
    )
    if previous:
        previous.current = False
    return str(row["id"])


def _waking_priority(action: Action, writing: Writing, previous: AuthoredPage | None) -> Priority | None:
    """An alert changes quietly. If it has worsened, its escalation is what wakes people."""
    if action != "append":
        return "routine" if writing.entry else None  # Agents follow a clinician's decisions on their entries.
    return "routine" if previous and writing.document == "alerts" else writing.priority


def chart_of(session: Session, record: str) -> str:
    return session.get_one(Record, record).chart if record else ""
