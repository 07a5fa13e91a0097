"""Where a pager message stands. Each step is an event in the audit trail."""

from typing import Literal

from sqlmodel import Session, col, select

from gateway.access.policy import GATEWAY, Principal
from gateway.store.tables import AuthoredPage, PagerMessage
from gateway.store.transaction import Transaction

State = Literal[
    "waiting", "collapsed", "sent", "delivered", "acknowledged", "unanswered", "undeliverable", "withdrawn", "cancelled"
]
"""One that is `sent` awaits an acknowledgement. One that is `delivered` needs none."""

UNDER_WAY = ("waiting", "collapsed", "sent")
UNACKNOWLEDGED = (*UNDER_WAY, "unanswered", "undeliverable")
NEEDING_NO_ANSWER = ("withdrawal", "correction")


def move(transaction: Transaction, message: PagerMessage, state: State, by: Principal = GATEWAY) -> None:
    message.state = state
    record_step(transaction, message, state, by)


def record_step(transaction: Transaction, message: PagerMessage, step: str, by: Principal = GATEWAY) -> None:
    cause = page_behind(transaction.session, message).event if message.about else ""
    what = f"{message.id} to {message.recipient}: {step}"
    transaction.note(by, "page", message.record, "paging", what, priority=message.priority, cause=cause)


def page_behind(session: Session, message: PagerMessage) -> AuthoredPage:
    return session.get_one(AuthoredPage, (message.about, 1))


def carried_by(session: Session, message: PagerMessage, *states: str) -> list[PagerMessage]:
    """Of the message itself, or of all that a summary stands for, those in these states."""
    key = PagerMessage.summary if message.kind == "summary" else PagerMessage.id
    query = select(PagerMessage).where(key == message.id, col(PagerMessage.state).in_(states))
    return list(session.exec(query.order_by(PagerMessage.id)))
