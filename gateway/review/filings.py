"""What a person can see of the outbox, and do about a filing that is stuck."""

from typing import Literal

from sqlmodel import col, select

from fhir_mapping.errors import ChartgateError, NotFound
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal, authorise
from gateway.store.slices import Slice, Window
from gateway.store.store import Store
from gateway.store.tables import Filing
from gateway.store.transaction import Transaction
from gateway.sync.push.states import move, withdraw_if_ended

NEEDS_A_PERSON = ("unknown", "declined", "returned", "overruled")

_IN_ORDER = select(Filing).order_by(col(Filing.state).not_in(NEEDS_A_PERSON), col(Filing.approved_at).desc())
_FILING_TEXT = {
    "waiting": "waiting to be filed in {0.target}",
    "sending": "being sent to {0.target}",
    "unknown": "it is not known whether {0.target} has it",
    "declined": "declined by {0.target}",
    "returned": "back for review",
    "filed": "filed in {0.target}: {0.reference}",
    "closing": "to be ended in {0.target}",
    "closed": "not open in {0.target}",
    "overruled": "left as it is in {0.target}",
}


def filing_text(filing: Filing) -> str:
    return _FILING_TEXT[filing.state].format(filing)


def list_filings(store: Store, principal: Principal) -> list[Filing]:
    """Those that need a person first, then the newest."""
    with store.read(principal, "outbox") as session:
        return list(session.exec(_IN_ORDER))


def some_filings(store: Store, principal: Principal, window: Window) -> Slice[Filing]:
    with store.read(principal, "outbox") as session:
        return window.by_position(session, _IN_ORDER)


def intervene(store: Store, principal: Principal, id: str, finding: Literal["absent", "present"] | None) -> str:
    """Make a filing due now, and return its document. An unknown outcome is sent again only if found absent."""

    def work(transaction: Transaction) -> str:
        authorise(principal, "file", "", "outbox")
        if not (filing := transaction.session.get(Filing, one_line(id))):
            raise NotFound(id, "nothing with this id is in the outbox")
        if finding and filing.state != "unknown":
            raise ChartgateError(id, f"its outcome is not in doubt: it is {filing.state}")
        if finding == "present":
            move(transaction, principal, filing, "filed")
            filing.reference, filing.problem = f"confirmed by {principal.name}", ""
        elif finding or filing.state == "declined":
            move(transaction, principal, filing, "waiting")
            filing.attempts += 1
        elif filing.state == "overruled":
            move(transaction, principal, filing, "closed")
            filing.problem = ""
        withdraw_if_ended(transaction, principal, filing)
        if filing.state != "sending":
            filing.due_at = ""
        return filing.document

    return store.write(work)
