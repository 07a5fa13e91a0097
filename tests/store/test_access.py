import pytest

from gateway.access.policy import Principal, Refused
from gateway.access.roles import Role
from gateway.memory.tree import read_path
from gateway.store.directory import find_chart
from gateway.store.pages import append_page
from gateway.store.tables import AuthoredPage, Event
from skills.contract import Writing
from tests.samples import OPERATOR, load, patient, potassium, rows


@pytest.fixture
def agent(store):
    note = {"resourceType": "DocumentReference", "id": "n1", "subject": {"reference": "Patient/ada"}}
    load(store, patient(), potassium(), note, patient("bob", "1002", "Other"))
    return Principal("patient-agent", "patient-agent", find_chart(store, "ada"))


def test_a_read_is_recorded_with_who_and_what(store, agent):
    read_path(store, OPERATOR, f"/patients/{agent.chart}/labs/potassium-2823-3.md")
    (event,) = rows(store, Event, action="read")
    assert (event.actor, event.record, event.page) == ("tester", agent.chart, "labs/potassium-2823-3.md")


@pytest.mark.parametrize(
    "path",
    ["/", "/patients", "/patients/bob", "/patients/ada/../bob", "/patients/ada/notes", "/patients/ada/summary.md"],
)
def test_what_is_not_granted_is_refused_and_recorded(store, agent, path):
    with pytest.raises(Refused):
        read_path(store, agent, path)
    assert [event.role for event in rows(store, Event, action="refused read")] == ["patient-agent"]
    assert rows(store, Event, action="read") == []


def test_a_manifest_lists_only_what_the_role_may_read(store, agent):
    assert [entry.name for entry in read_path(store, agent, "/patients/ada").entries] == ["labs/", "demographics/"]


@pytest.mark.parametrize(("who", "document"), [("ada", "drafts"), ("bob", "alerts")])
def test_a_write_outside_the_role_or_the_chart_is_refused_and_recorded(store, agent, who, document):
    record = find_chart(store, who)
    with pytest.raises(Refused):
        store.write(lambda transaction: append_page(transaction, agent, record, Writing(document, "No", ()), ""))
    assert rows(store, AuthoredPage) == []
    assert len(rows(store, Event, action="refused append")) == 1


def test_no_role_with_skills_can_be_allowed_to_approve():
    with pytest.raises(ValueError, match="an agent may only"):
        Role(may={"approve": frozenset({"drafts"})}, skills=("draft_result_note",))
