"""The outbox. An attempt is recorded first, and one whose outcome is unknown is never repeated."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlmodel import col, select

from connectors.failures import Declined, NotSent, OutcomeUnknown
from fhir_mapping.errors import ChartgateError
from fhir_mapping.notes import Approved
from fhir_mapping.pages.model import paragraph
from fhir_mapping.times import stamp
from gateway.access.policy import GATEWAY
from gateway.store.pages import AMENDS, append_page, chart_of, current_page, restate_page, writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Filing
from gateway.store.tables.agents import OPEN_STATUS
from gateway.store.transaction import Transaction
from gateway.sync.pull.marks import Marks
from gateway.sync.push.basis import why_stale
from gateway.sync.push.destinations import Destination, destination_of
from gateway.sync.push.states import State, move, withdraw_if_ended
from skills.contract import Writing

DUE_STATES = ("waiting", "sending", "unknown", "closing")
# Longer than an attempt can take, so a filing still `sending` after this has lost its sender.
SENDING_LIMIT = timedelta(minutes=15)
LONGEST_WAIT = timedelta(minutes=15)
AMENDMENT_WAIT = timedelta(seconds=10)
RESTORED = "restored"
"""Marks the last restore with an event's id. A page older than that may have been filed in the time that was lost."""


@dataclass(frozen=True)
class Outcome:
    state: State
    problem: str = ""
    reference: str = ""
    etag: str = ""


def file_what_is_due(store: Store, until: Callable[[], bool] = lambda: False) -> None:
    due = select(Filing.page).where(col(Filing.state).in_(DUE_STATES), Filing.due_at <= stamp(store.clock()))
    with store.database.snapshot() as session:
        pages = session.exec(due.order_by(Filing.approved_at)).all()
    for page in pages:
        if until():
            return
        take_next_step(store, page)


def take_next_step(store: Store, page: str) -> None:
    """Send it, look for it or close it, if that is due and nobody else is doing so."""
    if claimed := store.write(partial(_claim, page)):
        filing, item, chart = claimed
        outcome = _attempt(store, filing, item, chart)
        store.write(partial(_settle, filing, outcome))


def _attempt(store: Store, filing: Filing, item: Approved, chart: str) -> Outcome:
    try:
        with destination_of(store, filing, chart) as destination:
            may_be_filed = filing.state == "sending" and _predates_restore(store, filing)
            if may_be_filed and (found := destination.find(item)):
                return Outcome("filed", "", *found)
            return _step(destination, filing, item)
    except (NotSent, Declined, OutcomeUnknown) as error:
        return Outcome(_state_after(error, filing.state), str(error))


def _predates_restore(store: Store, filing: Filing) -> bool:
    with store.database.snapshot() as session:
        return session.get_one(AuthoredPage, (filing.page, 1)).event < Marks(store, "").get(RESTORED)


def _step(destination: Destination, filing: Filing, item: Approved) -> Outcome:
    if filing.state == "closing":
        destination.close_filed(filing.reference, filing.etag)
        return Outcome("closed")
    written = destination.send(item) if filing.state == "sending" else destination.find(item)
    return Outcome("filed", "", *written) if written else Outcome("unknown", filing.problem or "its sender stopped")


def _state_after(error: ChartgateError, state: str) -> State:
    if state == "closing":
        return "overruled" if isinstance(error, Declined) else "closing"
    if state == "sending" and not isinstance(error, OutcomeUnknown):
        return "waiting" if isinstance(error, NotSent) else "declined"
    return "unknown"


def _claim(page_id: str, transaction: Transaction) -> tuple[Filing, Approved, str] | None:
    filing = transaction.session.get(Filing, page_id)
    if filing is None or filing.state not in DUE_STATES or filing.due_at > transaction.now:
        return None
    page = transaction.session.get_one(AuthoredPage, (page_id, filing.version))
    if filing.state == "waiting" and (reason := why_stale(transaction.session, filing, page)):
        _return_for_review(transaction, filing, page, reason)
        return None
    if filing.state == "waiting" and page.key.startswith(AMENDS) and _hold_amendment(transaction, filing, page):
        return None
    move(transaction, GATEWAY, filing, {"waiting": "sending", "sending": "unknown"}.get(filing.state, filing.state))
    filing.attempts += 1
    filing.due_at = stamp(transaction.moment + SENDING_LIMIT)
    return filing, _approved(transaction, filing, page), chart_of(transaction.session, page.record)


def _hold_amendment(transaction: Transaction, filing: Filing, page: AuthoredPage) -> bool:
    """Whether it had to be held. Filed before its note, it would leave the wrong one as the EHR's last word."""
    note = page.key.removeprefix(AMENDS)
    original = transaction.session.get(Filing, note)
    if original is None or original.state == "closed":
        _return_for_review(transaction, filing, page, f"the note that it amends, {note}, was never filed")
    elif original.state != "filed":
        filing.problem = f"it waits for the note that it amends, {note}"
        filing.due_at = stamp(transaction.moment + AMENDMENT_WAIT)
    else:
        return False
    return True


def _approved(transaction: Transaction, filing: Filing, page: AuthoredPage) -> Approved:
    writing, author = writing_of(page), transaction.session.get_one(AuthoredPage, (page.id, 1)).writer
    return Approved(
        *(page.id, writing.title, writing.lines, writing.priority, author if author in transaction.roles else None),
        *(filing.approved_by, filing.approved_at, filing.patient, filing.encounter),
        is_amendment=page.key.startswith(AMENDS),
    )


def _return_for_review(transaction: Transaction, filing: Filing, page: AuthoredPage, reason: str) -> None:
    move(transaction, GATEWAY, filing, "returned")
    filing.problem = reason
    if page.status == "approved":
        restate_page(transaction, GATEWAY, "reopen", page, OPEN_STATUS[page.document])


def _settle(claimed: Filing, outcome: Outcome, transaction: Transaction) -> None:
    filing = transaction.session.get_one(Filing, claimed.page)
    # Whoever has taken over since knows more than we do, unless we know that it was filed.
    if filing.attempts != claimed.attempts and (filing.reference or not outcome.reference):
        return
    filing.reference, filing.etag = filing.reference or outcome.reference, filing.etag or outcome.etag
    filing.problem = outcome.problem
    wait = timedelta(seconds=2 ** min(filing.attempts - 1, 10))
    filing.due_at = stamp(transaction.moment + min(wait, LONGEST_WAIT))
    move(transaction, GATEWAY, filing, outcome.state)
    withdraw_if_ended(transaction, GATEWAY, filing)
    if outcome.state == "overruled":
        page = current_page(transaction.session, filing.document, filing.page)
        title = f"{filing.reference} was left as it is in {filing.target}: {writing_of(page).title}"
        notice = Writing("alerts", title, (paragraph(outcome.problem),), key=f"overruled {page.id}")
        append_page(transaction, GATEWAY, page.record, notice, page.event)
