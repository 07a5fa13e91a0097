"""What agents and clinicians do that paging watches for."""

from connectors.contracts import Line
from gateway.access.policy import Principal
from gateway.access.roles import Role
from gateway.store.directory import find_chart
from gateway.store.pages import append_page, current_page, restate_page
from gateway.store.tables import PagerMessage
from skills.contract import Writing
from tests.samples import load, patient, rows

AGENT = Principal("an agent", "agent", site_role=Role({"append": frozenset("*")}))
TITLE = "Critical potassium: 6.8 mmol/L"


def write(store, document, key, priority="emergency", of="1001"):
    record = find_chart(store, of) if of else ""
    writing = Writing(document, TITLE, (Line("At or above 6.0"),), priority, key)
    return store.write(lambda transaction: append_page(transaction, AGENT, record, writing, ""))


def escalate(store, key="potassium", priority="emergency"):
    """The alert's id."""
    alert = write(store, "alerts", key, priority)
    write(store, "escalations", key, priority)
    return alert


def withdraw(store, alert):
    store.write(lambda t: restate_page(t, AGENT, "append", current_page(t.session, "alerts", alert), "withdrawn"))


def visit(location, status="in-progress", id="stay"):
    facts = {"status": status, "subject": {"reference": "Patient/ada"}, "location": location}
    return {"resourceType": "Encounter", "id": id, **facts}


def admit(store, ward="ICU"):
    load(store, patient(), visit([{"location": {"display": ward}}]))
    return store


def states(store):
    return sorted((message.recipient, message.kind, message.state) for message in rows(store, PagerMessage))
