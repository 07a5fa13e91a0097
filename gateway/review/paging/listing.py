"""Who has been paged, and what came of it."""

from sqlmodel import col, select

from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.review.paging.states import UNACKNOWLEDGED, page_behind
from gateway.store.store import Store
from gateway.store.tables import PagerMessage, Record


def list_messages(store: Store, principal: Principal, limit: int) -> list[tuple[PagerMessage, str | None]]:
    """Each with its chart. Those that nobody has acknowledged come first, then the newest."""
    query = select(PagerMessage, Record.chart).outerjoin(Record, col(Record.id) == PagerMessage.record)
    order = col(PagerMessage.state).not_in(UNACKNOWLEDGED), col(PagerMessage.id).desc()
    with store.read(principal, "paging") as session:
        return [(message, chart) for message, chart in session.exec(query.order_by(*order).limit(limit))]


def subject_of(store: Store, principal: Principal, id: str) -> tuple[str, str] | None:
    """The document and the id of the page that a message is about. A summary is about no one page."""
    with store.read(principal, "paging", page=id) as session:
        message = session.get(PagerMessage, one_line(id))
        if message and message.alert:
            return "alerts", message.alert
        return (page_behind(session, message).document, message.about) if message and message.about else None
