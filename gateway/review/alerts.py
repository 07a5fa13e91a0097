"""Open alerts."""

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal
from gateway.review.authored import Authored, current_page, list_authored
from gateway.store.pages import close_page
from gateway.store.store import Store
from gateway.store.transaction import Transaction


def open_alerts(store: Store, principal: Principal) -> list[Authored]:
    with store.read(principal, "alerts", page="open") as session:
        return list_authored(session, principal, "alerts", "open")


def resolve_alert(store: Store, clinician: Principal, alert_id: str) -> None:
    def resolve(transaction: Transaction) -> None:
        alert = current_page(transaction.session, "alerts", alert_id)
        if alert.status != "open":
            raise ChartgateError(f"alert {alert_id}", f"it was already {alert.status} by {alert.writer}")
        close_page(transaction, clinician, "resolve", alert, "resolved")

    store.write(resolve)
