"""Puts messages in the outbox. In a storm they are collapsed into one summary for each recipient and window."""

from datetime import datetime, timedelta

from sqlalchemy import func
from sqlmodel import col, select

from fhir_mapping.times import stamp
from gateway.review.paging.states import State, move
from gateway.settings.paging import PagingSettings
from gateway.store.tables import PagerMessage, new_id
from gateway.store.transaction import Transaction
from skills.contract import PRIORITIES


def enqueue(transaction: Transaction, paging: PagingSettings, message: PagerMessage) -> None:
    """A code is never collapsed: it calls a team that must set off now."""
    if message.kind == "code" or not _is_in_storm(transaction, paging, message.recipient):
        add(transaction, message, "waiting")
        return
    summary = _unsent_summary(transaction, paging, message)
    summary.priority = min(summary.priority, message.priority, key=PRIORITIES.index)
    message.summary = summary.id
    add(transaction, message, "collapsed")


def add(transaction: Transaction, message: PagerMessage, state: State, due_at: str = "") -> None:
    message.first_due_at = message.due_at = due_at or transaction.now
    transaction.session.add(message)
    move(transaction, message, state)


def follow_up(message: PagerMessage, **changes: str) -> PagerMessage:
    """A new message about the same thing."""
    kept = message.model_dump(include={"kind", "recipient", "priority", "about", "alert", "record"})
    return PagerMessage.model_validate({"id": new_id(), **kept, **changes})


def fall_back(transaction: Transaction, paging: PagingSettings, message: PagerMessage, reason: str) -> None:
    """Once for each thing to be told, however many recipients have failed to answer it."""
    same = select(PagerMessage.id).filter_by(about=message.about, kind=message.kind)
    if not transaction.session.exec(same.where(PagerMessage.fallback_reason != "")).first():
        enqueue(transaction, paging, follow_up(message, recipient=paging.last_resort, fallback_reason=reason))


def _is_in_storm(transaction: Transaction, paging: PagingSettings, recipient: str) -> bool:
    """Collapsed messages count too, so a storm lasts as long as the flood does."""
    window_start = stamp(transaction.moment - timedelta(seconds=paging.storm_window_seconds))
    recent = select(func.count()).where(
        PagerMessage.recipient == recipient,
        PagerMessage.first_due_at > window_start,
        PagerMessage.kind != "summary",
        PagerMessage.state != "cancelled",
    )
    return transaction.session.exec(recent).one() >= paging.storm_limit


def _unsent_summary(transaction: Transaction, paging: PagingSettings, message: PagerMessage) -> PagerMessage:
    """One that has been tried takes no more, since its recipient drops a repeat of the same id."""
    summaries = select(PagerMessage).filter_by(recipient=message.recipient, kind="summary")
    last = transaction.session.exec(summaries.order_by(col(PagerMessage.first_due_at).desc()).limit(1)).first()
    if last and last.state == "waiting" and not last.attempts:
        return last
    window = timedelta(seconds=paging.storm_window_seconds)
    earliest = stamp(datetime.fromisoformat(last.first_due_at) + window) if last else ""
    summary = PagerMessage(id=new_id(), kind="summary", recipient=message.recipient, priority=message.priority)
    add(transaction, summary, "waiting", due_at=max(transaction.now, earliest))
    return summary
