"""Who has been paged, and what came of it."""

from sqlmodel import col, select

from gateway.access.policy import Principal
from gateway.review.paging.states import UNACKNOWLEDGED
from gateway.store.store import Store
from gateway.store.tables import PagerMessage, Record


def list_messages(store: Store, principal: Principal, limit: int) -> list[tuple[PagerMessage, str | None]]:
    """Each with its chart. Those that nobody has acknowledged come first, then the newest."""
    query = select(PagerMessage, Record.chart).outerjoin(Record, col(Record.id) == PagerMessage.record)
    order = col(PagerMessage.state).not_in(UNACKNOWLEDGED), col(PagerMessage.id).desc()
    with store.read(principal, "paging") as session:
        return [(message, chart) for message, chart in session.exec(query.order_by(*order).limit(limit))]
