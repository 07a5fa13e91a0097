"""What is waiting, and for how long."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlmodel import Session, col

from gateway.access.roles import QUEUES
from gateway.store.tables import Event, Filing, Message, PagerMessage, Run


@dataclass(frozen=True)
class Backlog:
    count: int
    oldest_seconds: float


def _unfinished(queue: str) -> ColumnElement[bool]:
    return col(Run.state).in_(("waiting", "delivered", "running")) & (col(Run.queue) == queue)


# For each: which rows, and the column that says since when.
_BACKLOGS: dict[str, tuple[ColumnElement[bool], Any]] = {
    **{f"{queue}_runs": (_unfinished(queue), Run.created_at) for queue in QUEUES},
    "parked_runs": (col(Run.state) == "parked", Run.created_at),
    "held_messages": (col(Message.state) == "held", Message.received_at),
    "failed_messages": (col(Message.state) == "failed", Message.received_at),
    "unsent_filings": (col(Filing.state).in_(("waiting", "sending", "closing")), Filing.approved_at),
    "declined_filings": (col(Filing.state) == "declined", Filing.approved_at),
    "unknown_outcomes": (col(Filing.state) == "unknown", Filing.approved_at),
    "unsent_pages": (col(PagerMessage.state).in_(("waiting", "collapsed")), PagerMessage.first_due_at),
    "unsealed_events": (col(Event.position).is_(None), Event.at),
}


def backlogs(session: Session, now: datetime) -> dict[str, Backlog]:
    found = {}
    for name, (condition, since) in _BACKLOGS.items():
        count, oldest = session.connection().execute(select(func.count(), func.min(since)).where(condition)).one()
        found[name] = Backlog(count, max((now - datetime.fromisoformat(oldest)).total_seconds(), 0) if oldest else 0)
    return found
