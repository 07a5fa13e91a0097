"""Works the outbox. Unlike a note, a page whose outcome is unknown is sent again: a repeat is better than a loss."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from sqlmodel import col, select

from connectors.failures import ConnectorError, NotSent
from connectors.webhooks import post_webhook
from fhir_mapping.exact_json import encode
from fhir_mapping.times import stamp
from gateway.logs import log
from gateway.review.paging.bodies import body_of
from gateway.review.paging.queueing import fall_back
from gateway.review.paging.states import NEEDING_NO_ANSWER, carried_by, move, record_step
from gateway.review.paging.watching import take_notice
from gateway.settings.paging import PagingSettings
from gateway.store.store import Store
from gateway.store.tables import PagerMessage
from gateway.store.transaction import Transaction

# Longer than an attempt takes, so a message that is due again after this has lost its sender.
SENDING_LIMIT = timedelta(seconds=30)
LONGEST_WAIT_SECONDS = 60
ATTEMPTS_BEFORE_FALLBACK = 3
MAX_ATTEMPTS = 60
SENT_AT_ONCE = 16

_UNSENT = ("waiting", "collapsed")


def page_what_is_due(store: Store) -> None:
    if not store.settings.paging.recipients:
        return
    take_notice(store)
    for id in _due(store, "sent"):
        store.write(partial(_stop_waiting, store.settings.paging, id))
    # Side by side, so that a paging system that hangs does not stand in front of another.
    with ThreadPoolExecutor(SENT_AT_ONCE) as pool:
        list(pool.map(partial(_send, store), _due(store, "waiting")))


def _due(store: Store, state: str) -> list[str]:
    due = select(PagerMessage.id).where(PagerMessage.state == state, PagerMessage.due_at <= stamp(store.clock()))
    with store.database.snapshot() as session:
        return list(session.exec(due.order_by(col(PagerMessage.attempts), col(PagerMessage.id))))


def _stop_waiting(paging: PagingSettings, id: str, transaction: Transaction) -> None:
    message = transaction.session.get_one(PagerMessage, id)
    if message.state == "sent":
        move(transaction, message, "unanswered")
        fall_back(transaction, paging, message, "unacknowledged")


def _send(store: Store, id: str) -> None:
    if not (claimed := store.write(partial(_claim, store, id))):
        return
    message, body = claimed
    try:
        _post(store, message, body)
    except ConnectorError as error:
        log.warning("page not delivered", message=id, recipient=message.recipient, cause=error.cause)
        store.write(partial(_note_failure, store.settings.paging, id, str(error)))
    else:
        store.write(partial(_note_delivery, store.settings.paging, id))


def _claim(store: Store, id: str, transaction: Transaction) -> tuple[PagerMessage, bytes] | None:
    """The attempt is on record before it is made, and nobody else makes it meanwhile."""
    message = transaction.session.get_one(PagerMessage, id)
    if message.state != "waiting" or message.due_at > transaction.now:
        return None
    if not (carried := carried_by(transaction.session, message, *_UNSENT)):
        move(transaction, message, "cancelled")
        return None
    message.attempts += 1
    message.due_at = stamp(transaction.moment + SENDING_LIMIT)
    for each in carried:
        each.attempts = message.attempts
    record_step(transaction, message, f"attempt {message.attempts}")
    return message, encode(body_of(store, transaction, message, carried))


def _post(store: Store, message: PagerMessage, body: bytes) -> None:
    if not (recipient := store.settings.paging.recipients.get(message.recipient)):
        raise NotSent(message.recipient, "this recipient is no longer in the settings")
    post_webhook(recipient.url.get_secret_value(), recipient.secret.get_secret_value(), message.id, body, store.clock())


def _note_delivery(paging: PagingSettings, id: str, transaction: Transaction) -> None:
    """What was acknowledged or withdrawn while it was on its way stays so."""
    message = transaction.session.get_one(PagerMessage, id)
    message.problem = ""
    for each in carried_by(transaction.session, message, *_UNSENT):
        each.due_at = stamp(transaction.moment + timedelta(seconds=paging.acknowledge_within_seconds))
        move(transaction, each, "delivered" if each.kind in NEEDING_NO_ANSWER else "sent")
    if message.state == "waiting":
        move(transaction, message, "delivered")


def _note_failure(paging: PagingSettings, id: str, problem: str, transaction: Transaction) -> None:
    """The fallback is paged early, and the first recipient is still tried."""
    message = transaction.session.get_one(PagerMessage, id)
    if message.state != "waiting":
        return
    message.problem = problem
    message.due_at = stamp(
        transaction.moment + timedelta(seconds=min(2 ** (message.attempts - 1), LONGEST_WAIT_SECONDS))
    )
    record_step(transaction, message, problem)
    carried = carried_by(transaction.session, message, *_UNSENT)
    if message.attempts >= ATTEMPTS_BEFORE_FALLBACK and message.recipient != paging.last_resort:
        for each in carried:
            fall_back(transaction, paging, each, "undeliverable")
    if message.attempts >= MAX_ATTEMPTS:
        for each in {each.id: each for each in (message, *carried)}.values():
            move(transaction, each, "undeliverable")
