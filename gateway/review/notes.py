"""A note is a draft until a clinician approves that exact version. Approval puts it in the outbox."""

from dataclasses import dataclass

from sqlmodel import Session

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, authorise
from gateway.review.authored import Authored, authored, current_page, list_authored
from gateway.store.charts import ChartReader
from gateway.store.pages import close_page
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Filing, Record
from gateway.store.transaction import Transaction
from gateway.sync.destinations import targets_of


@dataclass(frozen=True)
class Note:
    authored: Authored
    filing: Filing | None


def list_notes(store: Store, principal: Principal) -> list[Note]:
    """Drafts first."""
    with store.read(principal, "drafts", page="all") as session:
        notes = list_authored(session, principal, "drafts", status=None)
        notes.sort(key=lambda note: note.page.status != "draft")
        return [Note(note, session.get(Filing, note.page.id)) for note in notes]


def show_note(store: Store, principal: Principal, note_id: str) -> Note:
    with store.database.snapshot() as session:
        chart = _chart_of(session, current_page(session, "drafts", note_id))
    with store.read(principal, "drafts", chart, note_id) as session:
        return Note(
            authored(session, principal, current_page(session, "drafts", note_id)), session.get(Filing, note_id)
        )


def approve_note(
    store: Store,
    clinician: Principal,
    note_id: str,
    version: int | None = None,
    target: str | None = None,
    despite_changes: bool = False,
) -> None:
    """`version` may be left out only while the draft has had a single one."""

    def approve(transaction: Transaction) -> None:
        draft = _draft(transaction, note_id)
        authorise(clinician, "approve", _chart_of(transaction.session, draft), "drafts")
        if (version or 1) != draft.number:
            cause = f"it has been redrafted and is now at version {draft.number}"
            raise ChartgateError(f"note {note_id}", cause, f"read it, then approve with --version {draft.number}")
        if not despite_changes and (changed := authored(transaction.session, clinician, draft).changed_evidence):
            cause = f"its evidence has changed since the draft: {', '.join(c.reference for c in changed)}"
            raise ChartgateError(f"note {note_id}", cause, "reject it, or approve with --despite-changes")
        close_page(transaction, clinician, "approve", draft, "approved")
        _enqueue(store, transaction, clinician, current_page(transaction.session, "drafts", note_id), target)

    store.write(approve)


def reject_note(store: Store, clinician: Principal, note_id: str) -> None:
    store.write(
        lambda transaction: close_page(transaction, clinician, "reject", _draft(transaction, note_id), "rejected")
    )


def hasten_note(store: Store, principal: Principal, note_id: str, target: str | None, is_absent: bool) -> None:
    """Make an approved note due now. Only a person's word that it `is_absent` sends an unknown outcome again."""

    def hasten(transaction: Transaction) -> None:
        note = current_page(transaction.session, "drafts", note_id)
        if note.status != "approved":
            raise ChartgateError(f"note {note_id}", f"it is {note.status}, and only an approved note is filed")
        chart, step = _chart_of(transaction.session, note), "confirmed absent" if is_absent else "requested"
        transaction.write(principal, "file", "outbox", record=note.record, chart=chart, page=f"{note_id} {step}")
        filing = transaction.session.get(Filing, note_id)
        if filing is None:
            _enqueue(store, transaction, principal, note, target)
        elif filing.state == "declined" or (filing.state == "unknown" and is_absent):
            filing.state, filing.due_at, filing.attempts = "waiting", "", filing.attempts + 1
        elif filing.state != "sending":
            filing.due_at = ""

    store.write(hasten)


def _draft(transaction: Transaction, note_id: str) -> AuthoredPage:
    note = current_page(transaction.session, "drafts", note_id)
    if note.status != "draft":
        raise ChartgateError(f"note {note_id}", f"it was already {note.status} by {note.writer}")
    return note


def _enqueue(store: Store, transaction: Transaction, by: Principal, note: AuthoredPage, target: str | None) -> None:
    """A note for a patient whom no EHR knows stays approved and unfiled."""
    chart = ChartReader(transaction.session, by, _chart_of(transaction.session, note))
    targets = targets_of(store.settings, chart)
    chosen = [(name, patient) for name, patient in targets if target in (None, name)]
    if len(chosen) > 1 or (target and not chosen):
        names = ", ".join(name for name, _ in targets) or "none"
        raise ChartgateError(f"note {note.id}", f"the EHRs that know this patient are: {names}", "choose with --to")
    for name, patient in chosen:
        transaction.session.add(Filing(note=note.id, version=note.number, target=name, patient=patient))


def _chart_of(session: Session, page: AuthoredPage) -> str:
    return session.get_one(Record, page.record).chart
