"""Someone has seen it, so nobody else need be paged. The alert stays open until it is resolved."""

from collections.abc import Iterable
from hmac import compare_digest

from sqlalchemy import or_
from sqlmodel import Session, col, select

from fhir_mapping.wording import one_line
from gateway.access.policy import Principal, authorise
from gateway.review.authored import Overtaken, as_read
from gateway.review.paging.states import UNACKNOWLEDGED, carried_by, move
from gateway.review.paging.watching import take_notice
from gateway.store.pages import chart_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, PagerMessage
from gateway.store.transaction import Transaction

ACKNOWLEDGE = "acknowledge"
ACKNOWLEDGEABLE = ("alerts", "triage")


def acknowledge(store: Store, clinician: Principal, id: str, version: int | None = None) -> None:
    """`id` is a pager message's, an alert's, or a triage entry's, whose level this confirms."""

    def work(transaction: Transaction) -> None:
        authorise(clinician, "resolve", "", "alerts")
        named = or_(col(PagerMessage.id) == one_line(id), col(PagerMessage.alert) == one_line(id))
        messages = transaction.session.exec(select(PagerMessage).where(named)).all() if one_line(id) else []
        is_newly_seen = _mark_seen(transaction, clinician, one_line(id), version)
        if not (_acknowledge(transaction, clinician, messages) or is_newly_seen):
            raise Overtaken(id, "nothing about this awaits acknowledgement", "`chartgate paging` lists the pages")

    if store.settings.paging.recipients:
        take_notice(store)
    store.write(work)


def _mark_seen(transaction: Transaction, clinician: Principal, id: str, version: int | None) -> bool:
    """An event, whose cause is the version that was seen. What the page says later has not been acknowledged."""
    session = transaction.session
    page = session.exec(select(AuthoredPage).filter_by(id=id, current=True, status="open")).first()
    if not page or page.document not in ACKNOWLEDGEABLE:
        return False
    authorise(clinician, "resolve", chart_of(session, page.record), page.document)
    as_read(session, page.document, id, "open", version)
    if session.exec(select(Event.id).filter_by(cause=page.event, action=ACKNOWLEDGE)).first():
        return False
    transaction.note(clinician, ACKNOWLEDGE, page.record, page.document, id, cause=page.event)
    return True


def secret_of(store: Store, id: str) -> str:
    """Derived rather than stored, so that a copy of the database acknowledges nothing."""
    return store.signer.secret_for(f" pager message {id}")[:32]


def acknowledge_by_secret(store: Store, id: str, secret: str) -> bool:
    """False if the secret is wrong, or if there is nothing left for it to acknowledge."""

    def work(transaction: Transaction) -> bool:
        message = transaction.session.get_one(PagerMessage, id)
        return _acknowledge(transaction, Principal(f"recipient {message.recipient}", "pager"), [message])

    return compare_digest(secret.encode(), secret_of(store, id).encode()) and store.write(work)


def _acknowledge(transaction: Transaction, by: Principal, messages: Iterable[PagerMessage]) -> bool:
    session = transaction.session
    carried = (each for message in messages for each in carried_by(session, message, *UNACKNOWLEDGED))
    answered = {other.id: other for each in carried for other in _answered_with(session, each)}
    for message in answered.values():
        message.acknowledged_by = by.name
        move(transaction, message, "acknowledged", by)
    return bool(answered)


def _answered_with(session: Session, message: PagerMessage) -> Iterable[PagerMessage]:
    """One answer settles an alert's escalation for all who were paged. A code needs each of its teams."""
    if message.kind != "alert":
        return [message] if message.kind == "code" else []
    same = select(PagerMessage).filter_by(about=message.about, kind="alert")
    return session.exec(same.where(col(PagerMessage.state).in_(UNACKNOWLEDGED))).all()
