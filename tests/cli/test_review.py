"""What a clinician or an engineer does on the terminal with an alert, its note and its proposal."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from gateway.demo.practice_ehr import running_ehr
from gateway.store.store import Store
from tests.ehrs import VISIT
from tests.samples import oru, patient, receive, run_agents

SIGNED = "--clinician", "Dr Tester"


@pytest.fixture
def ward(chartgate, migrated_home, sandbox):
    """A critical result about a patient whom an EHR knows, once the agents have answered it."""
    with running_ehr() as ehr:
        ehr.put(patient(), VISIT)
        chartgate("connect", "hapi", "--url", ehr.url)
        chartgate("sync")
        with Store(migrated_home) as store:
            receive(store, oru(datetime.now(UTC)))
            run_agents(store, sandbox)
        alert, note, proposal = (chartgate.json(kind)[0]["id"] for kind in ("alerts", "notes", "proposals"))
        yield SimpleNamespace(ehr=ehr, alert=alert, note=note, proposal=proposal)


def statuses(ward, resource_type):
    return [each["status"] for each in ward.ehr.resources(resource_type)]


def test_a_flag_and_a_task_are_filed_and_then_ended(chartgate, ward):
    assert "are: hapi/ada" in chartgate("alerts", "flag", ward.alert, *SIGNED, "--to", "epic", status=1).stderr
    assert "filed in hapi: Flag/" in chartgate("alerts", "flag", ward.alert, *SIGNED, "--to", "hapi").stdout
    assert "6.8 mmol/L" in chartgate("proposals", "show", ward.proposal).stdout
    chartgate("proposals", "approve", ward.proposal, *SIGNED)
    assert (statuses(ward, "Flag"), statuses(ward, "Task")) == (["active"], ["requested"])
    chartgate("alerts", "resolve", ward.alert, *SIGNED)
    chartgate("proposals", "cancel", ward.proposal, *SIGNED)
    assert (statuses(ward, "Flag"), statuses(ward, "Task")) == (["inactive"], ["cancelled"])
    assert chartgate.json("alerts") == []


def test_what_is_rejected_is_never_filed(chartgate, ward):
    for kind, id in (("notes", ward.note), ("proposals", ward.proposal)):
        chartgate(kind, "reject", id, *SIGNED)
        assert "rejected" in chartgate(kind, "approve", id, *SIGNED, status=1).stderr
        assert "rejected" in chartgate(kind, "list").stdout
    assert chartgate.json("outbox") == []


def test_a_lost_reply_is_settled_with_no_second_note_and_an_amendment_is_a_new_one(chartgate, ward):
    ward.ehr.faults.lose_replies(1)
    assert "not known whether hapi has it" in chartgate("notes", "approve", ward.note, *SIGNED, status=1).stdout
    assert [filing["needs_a_person"] for filing in chartgate.json("outbox")] == [True]
    assert "filed in hapi: DocumentReference/" in chartgate("outbox", "settle", ward.note).stdout
    assert "not in doubt" in chartgate("outbox", "settle", ward.note, "--absent", status=1).stderr
    assert len(ward.ehr.resources("DocumentReference")) == 1
    chartgate("notes", "amend", ward.note, "The sample was haemolysed.", *SIGNED)
    chartgate("notes", "approve", chartgate.json("notes")[0]["id"], *SIGNED)
    assert len(ward.ehr.resources("DocumentReference")) == 2
