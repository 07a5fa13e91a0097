"""Files approved notes. An attempt is recorded first, and one whose outcome is unknown is never repeated."""

from datetime import timedelta
from functools import partial
from typing import Literal

from sqlmodel import col, select

from connectors.failures import ConnectorError, Declined, NotSent
from fhir_mapping.notes import ApprovedNote
from fhir_mapping.times import stamp
from gateway.access.policy import GATEWAY
from gateway.store.pages import writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Filing, Record
from gateway.store.transaction import Transaction
from gateway.sync.destinations import destination_of

FilingState = Literal["waiting", "sending", "unknown", "filed", "declined"]

# Longer than any request can take, so a filing still `sending` after this has lost its sender.
SENDING_LIMIT = timedelta(minutes=3)
LONGEST_WAIT = timedelta(minutes=15)


def file_due_notes(store: Store) -> None:
    due = select(Filing.note).where(col(Filing.state).in_(("waiting", "sending", "unknown")))
    with store.database.snapshot() as session:
        notes = session.exec(due.where(Filing.due_at <= stamp(store.clock()))).all()
    for note in notes:
        file_note(store, note)


def file_note(store: Store, note_id: str) -> None:
    """Take the note's next step, if it is due and nobody else is taking it: send it, or look for it."""
    if not (claimed := store.write(partial(_claim, note_id))):
        return
    filing, note, chart = claimed
    state: FilingState
    reference, problem, is_sending = "", filing.problem, filing.state == "sending"
    try:
        destination = destination_of(store, filing, chart)
        reference = destination.send(note) if is_sending else destination.find(note)
        state = "filed" if reference else "unknown"
    except ConnectorError as error:
        is_known = is_sending and isinstance(error, NotSent | Declined)
        state = "unknown" if not is_known else "waiting" if isinstance(error, NotSent) else "declined"
        problem = str(error)
    store.write(partial(_settle, filing, state, reference, "" if reference else problem))


def _claim(note_id: str, transaction: Transaction) -> tuple[Filing, ApprovedNote, str] | None:
    filing = transaction.session.get(Filing, note_id)
    if filing is None or filing.state in ("filed", "declined") or filing.due_at > transaction.now:
        return None
    filing.state = "sending" if filing.state == "waiting" else "unknown"
    filing.attempts += 1
    filing.due_at = stamp(transaction.moment + SENDING_LIMIT)
    approved = transaction.session.get_one(AuthoredPage, (note_id, filing.version))
    drafted = transaction.session.get_one(AuthoredPage, (note_id, 1))
    if filing.state == "sending":
        _record(transaction, approved, "sending")
    writing = writing_of(approved)
    note = ApprovedNote(note_id, writing.title, writing.lines, drafted.writer, approved.writer, approved.at)
    return filing, note, transaction.session.get_one(Record, approved.record).chart


def _settle(claimed: Filing, state: FilingState, reference: str, problem: str, transaction: Transaction) -> None:
    filing = transaction.session.get_one(Filing, claimed.note)
    if filing.state == "filed" or (filing.attempts != claimed.attempts and state != "filed"):
        return
    if state != filing.state:
        _record(transaction, transaction.session.get_one(AuthoredPage, (filing.note, filing.version)), state)
    filing.state, filing.reference, filing.problem = state, reference, problem
    wait = timedelta(seconds=2 ** min(filing.attempts - 1, 10))
    filing.due_at = stamp(transaction.moment + min(wait, LONGEST_WAIT))


def _record(transaction: Transaction, note: AuthoredPage, step: str) -> None:
    chart = transaction.session.get_one(Record, note.record).chart
    page = f"{note.id} {step}"
    transaction.write(GATEWAY, "file", "outbox", record=note.record, chart=chart, page=page, cause=note.event)
