"""Where a filing stands."""

from typing import Literal

from gateway.access.policy import Principal
from gateway.store.pages import chart_of, current_page
from gateway.store.tables import AuthoredPage, Filing
from gateway.store.transaction import Transaction

State = Literal["waiting", "sending", "unknown", "filed", "declined", "returned", "closing", "closed", "overruled"]


def withdraw_if_ended(transaction: Transaction, principal: Principal, filing: Filing) -> None:
    if current_page(transaction.session, filing.document, filing.page).status not in ("open", "draft", "approved"):
        withdraw(transaction, principal, filing)


def withdraw(transaction: Transaction, principal: Principal, filing: Filing) -> None:
    """Close what has been filed, or drop what has not. While that is unknown, this waits for `_settle`."""
    if filing.state in ("filed", "waiting", "declined", "returned"):
        move(transaction, principal, filing, "closing" if filing.state == "filed" else "closed")
        filing.due_at = filing.problem = ""


def move(transaction: Transaction, principal: Principal, filing: Filing, state: str) -> None:
    """Each change of state is an event."""
    if state != filing.state:
        page = transaction.session.get_one(AuthoredPage, (filing.page, filing.version))
        chart, step = chart_of(transaction.session, page.record), f"{page.id} {state}"
        transaction.write(principal, "file", "outbox", record=page.record, chart=chart, page=step, cause=page.event)
        filing.state = state
