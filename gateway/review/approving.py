"""A page goes to the EHR only once a clinician has approved that exact version."""

from dataclasses import dataclass

from fhir_mapping.errors import ChartgateError
from fhir_mapping.pages.model import paragraph
from fhir_mapping.pages.values import time_text
from gateway.access.policy import Principal, authorise
from gateway.review.authored import Overtaken, as_read, authored
from gateway.review.filing_targets import confirmed_encounter
from gateway.store.charts import ChartReader
from gateway.store.pages import AMENDS, append_page, chart_of, current_page, find_open, restate_page, writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Filing
from gateway.store.tables.agents import OPEN_STATUS
from gateway.store.transaction import Transaction
from gateway.sync.push.basis import basis_of
from gateway.sync.push.destinations import targets_of
from gateway.sync.push.states import withdraw
from skills.contract import Writing

_ENDINGS = {"proposals": "cancelled", "appointments": "cancelled", "exemptions": "ended"}


@dataclass(frozen=True)
class Approval:
    version: int | None = None
    """May be left out only while the page has had a single one."""
    target: str | None = None
    encounter: str | None = None
    despite_changes: bool = False


def approve(store: Store, clinician: Principal, document: str, id: str, approval: Approval) -> None:
    """Approve a note or a proposal, or an alert's going to the EHR as a flag.

    What was approved but never reached the EHR may be approved again, for another target or encounter.
    """

    def work(transaction: Transaction) -> None:
        page = current_page(transaction.session, document, id)
        authorise(clinician, "approve", chart_of(transaction.session, page.record), document)
        _check_approvable(transaction, clinician, page, approval)
        if document == "alerts":
            chart = chart_of(transaction.session, page.record)
            transaction.write(
                clinician, "approve", document, record=page.record, chart=chart, page=id, cause=page.event
            )
        else:
            restate_page(transaction, clinician, "approve", page, "approved")
        _enqueue(store, transaction, clinician, current_page(transaction.session, document, id), approval)

    store.write(work)


def reject(store: Store, clinician: Principal, document: str, id: str, version: int | None = None) -> None:
    """A draft, or something approved that certainly has not reached the EHR."""

    def work(transaction: Transaction) -> None:
        page = current_page(transaction.session, document, id)
        filing = transaction.session.get(Filing, page.id)
        is_approved = page.status == "approved"
        as_read(transaction.session, document, id, "approved" if is_approved else OPEN_STATUS[document], version)
        if is_approved and filing and filing.state not in ("waiting", "declined"):
            raise ChartgateError(id, "the EHR has it, or may have", "amend or cancel it instead")
        restate_page(transaction, clinician, "reject", page, "rejected")
        if filing:
            withdraw(transaction, clinician, filing)

    store.write(work)


def close(store: Store, clinician: Principal, document: str, id: str, version: int | None = None) -> None:
    """Resolve what is open, or cancel an appointment or an approved proposal. Its flag or task in the EHR ends too."""
    before, after = "approved" if document == "proposals" else OPEN_STATUS[document], _ENDINGS.get(document, "resolved")

    def work(transaction: Transaction) -> None:
        page = as_read(transaction.session, document, id, before, version)
        restate_page(transaction, clinician, "resolve", page, after)
        if filing := transaction.session.get(Filing, page.id):
            withdraw(transaction, clinician, filing)

    store.write(work)


def amend(store: Store, clinician: Principal, id: str, text: str) -> str:
    """Draft a new note that corrects an approved one, since EHRs let nobody take a note back. Returns its id."""

    def work(transaction: Transaction) -> str:
        note = as_read(transaction.session, "drafts", id, "approved")
        if waiting := find_open(
            transaction.session, chart_of(transaction.session, note.record), "drafts", AMENDS + note.id
        ):
            raise Overtaken(note.id, f"its amendment {waiting.id} awaits review, and must be edited or decided first")
        subject = paragraph(f"This amends the note approved on {time_text(note.at)} (Chartgate note {note.id}).")
        lines = (subject, *(paragraph(line) for line in text.splitlines() if line.strip()))
        writing = Writing("drafts", f"Amendment: {writing_of(note).title}", lines, key=AMENDS + note.id)
        return append_page(transaction, clinician, note.record, writing, note.event)

    if not text.strip():
        raise ChartgateError("the amendment", "it has no text")
    return store.write(work)


def _check_approvable(transaction: Transaction, clinician: Principal, page: AuthoredPage, approval: Approval) -> None:
    filing = transaction.session.get(Filing, page.id)
    if filing and filing.state not in ("declined", "returned"):
        raise Overtaken(page.id, f"it was already approved by {filing.approved_by}")
    if page.status != "approved":
        as_read(transaction.session, page.document, page.id, OPEN_STATUS[page.document])
    if not _was_read(transaction, page, approval.version):
        remedy = f"read it, then approve with --version {page.number}"
        raise Overtaken(page.id, f"it is now at version {page.number}", remedy)
    if not approval.despite_changes and (changed := authored(transaction.session, clinician, page).changed_evidence):
        cause = f"its evidence has changed since it was written: {', '.join(c.reference for c in changed)}"
        raise Overtaken(page.id, cause, "reject it, or approve with --despite-changes")


def _was_read(transaction: Transaction, page: AuthoredPage, version: int | None) -> bool:
    """An approval makes a new version of the same words, so to approve again either may be named."""
    if page.status != "approved":
        return (version or 1) == page.number
    named = transaction.session.get(AuthoredPage, (page.id, version or page.number))
    return named is not None and named.digest == page.digest


def _enqueue(store: Store, transaction: Transaction, by: Principal, page: AuthoredPage, approval: Approval) -> None:
    """A page about a patient whom no EHR knows stays approved and unfiled."""
    chart = ChartReader(transaction.session, by, chart_of(transaction.session, page.record))
    targets = targets_of(store.settings, chart, page.document)
    chosen = [target for target in targets if approval.target in (None, target[0], "/".join(target))]
    if len(chosen) > 1 or (not chosen and (approval.target or page.document == "alerts")):
        names = ", ".join(map("/".join, targets)) or "none"
        raise ChartgateError(
            page.id, f"the EHRs that know this patient are: {names}", "choose with --to" * bool(targets)
        )
    for target, patient in chosen:
        encounter = (
            confirmed_encounter(store, chart, target, patient, approval.encounter) if page.document == "drafts" else ""
        )
        filing = Filing(
            page=page.id,
            document=page.document,
            version=page.number,
            approved_by=by.name,
            approved_at=transaction.now,
            basis=basis_of(transaction.session, page),
            target=target,
            patient=patient,
            encounter=encounter,
        )
        if earlier := transaction.session.get(Filing, page.id):
            filing.attempts = earlier.attempts
        transaction.session.merge(filing)
