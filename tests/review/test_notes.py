from base64 import b64decode

import httpx
import pytest

from connectors.failures import Declined, NotSent, OutcomeUnknown
from connectors.fhir.client import FhirClient
from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, Refused
from gateway.review.notes import approve_note, hasten_note, list_notes, reject_note, show_note
from gateway.sync.outbox import file_due_notes
from tests.samples import CLINICIAN, OPERATOR, load, oru, patient, receive, run_agents
from tests.sync.test_pulling import pulled, put


@pytest.fixture
def note(store, clock, sandbox, ehr_url):
    put(ehr_url, patient())
    pulled(store, ehr_url)
    receive(store, oru(clock.now))
    run_agents(store, sandbox)
    return list_notes(store, CLINICIAN)[0].authored.page.id


@pytest.fixture
def failing_once(monkeypatch):
    def fail(error, after_sending):
        create = FhirClient.create

        def create_and_fail(client, resource):
            monkeypatch.setattr(FhirClient, "create", create)
            if after_sending:
                create(client, resource)
            raise error

        monkeypatch.setattr(FhirClient, "create", create_and_fail)

    return fail


def filed(ehr_url):
    entries = httpx.get(f"{ehr_url}/DocumentReference?patient=ada").json().get("entry", [])
    return [b64decode(entry["resource"]["content"][0]["attachment"]["data"]).decode() for entry in entries]


def state_after(store, clock, note, **wait):
    clock.advance(**wait)
    file_due_notes(store)
    return show_note(store, CLINICIAN, note).filing.state


def test_a_note_is_filed_once_and_only_after_approval(store, clock, note, ehr_url):
    file_due_notes(store)
    assert filed(ehr_url) == []
    approve_note(store, CLINICIAN, note)
    assert [state_after(store, clock, note, hours=1) for _ in range(2)] == ["filed", "filed"]
    (text,) = filed(ehr_url)
    assert "Drafted by an automated agent (clinician-agent). Approved by Dr Tester on 2026-03-02 12:00 UTC." in text
    with pytest.raises(ChartgateError, match="already approved"):
        approve_note(store, CLINICIAN, note)


@pytest.mark.parametrize("role", ["clinician-agent", "patient-agent", "gateway", "operator"])
def test_only_a_clinician_approves(store, note, role):
    with pytest.raises(Refused):
        approve_note(store, Principal("someone", role), note)
    assert show_note(store, CLINICIAN, note).authored.page.status == "draft"


def test_a_rejected_note_is_never_filed(store, note):
    reject_note(store, CLINICIAN, note)
    with pytest.raises(ChartgateError, match="only an approved note"):
        hasten_note(store, OPERATOR, note, None, is_absent=True)


def test_approval_is_of_the_version_that_was_read(store, clock, sandbox, note):
    receive(store, oru(clock.now, "7.4", order="F2"))
    run_agents(store, sandbox)
    for stale in (None, 1):
        with pytest.raises(ChartgateError, match="now at version 2"):
            approve_note(store, CLINICIAN, note, stale)
    approve_note(store, CLINICIAN, note, 2)


def test_a_draft_whose_evidence_was_corrected_is_not_approved_unawares(store, clock, note):
    clock.advance(minutes=5)
    receive(store, oru(clock.now, "4.1", status="C"))
    with pytest.raises(ChartgateError, match="evidence has changed"):
        approve_note(store, CLINICIAN, note)
    approve_note(store, CLINICIAN, note, despite_changes=True)


def test_a_patient_whom_no_ehr_knows_gets_no_filing(store, clock, sandbox):
    load(store, patient())
    receive(store, oru(clock.now))
    run_agents(store, sandbox)
    note = list_notes(store, CLINICIAN)[0].authored.page.id
    approve_note(store, CLINICIAN, note)
    assert show_note(store, CLINICIAN, note).filing is None


def test_what_was_certainly_not_sent_is_sent_later(store, clock, note, ehr_url, failing_once):
    approve_note(store, CLINICIAN, note)
    failing_once(NotSent("the EHR", "down"), after_sending=False)
    assert [state_after(store, clock, note, minutes=1) for _ in range(2)] == ["waiting", "filed"]
    assert len(filed(ehr_url)) == 1


def test_a_lost_reply_is_settled_by_searching(store, clock, note, ehr_url, failing_once):
    approve_note(store, CLINICIAN, note)
    failing_once(OutcomeUnknown("the EHR", "no answer"), after_sending=True)
    assert [state_after(store, clock, note, minutes=1) for _ in range(2)] == ["unknown", "filed"]
    assert len(filed(ehr_url)) == 1


def test_a_sender_that_died_is_followed_by_a_search_not_a_resend(store, clock, note, ehr_url, failing_once):
    approve_note(store, CLINICIAN, note)
    failing_once(SystemExit(), after_sending=True)
    with pytest.raises(SystemExit):
        file_due_notes(store)
    assert [state_after(store, clock, note, minutes=2) for _ in range(2)] == ["sending", "filed"]
    assert len(filed(ehr_url)) == 1


@pytest.mark.parametrize(("error", "state"), [(OutcomeUnknown, "unknown"), (Declined, "declined")])
def test_otherwise_only_a_person_sends_it_again(store, clock, note, ehr_url, failing_once, error, state):
    approve_note(store, CLINICIAN, note)
    failing_once(error("the EHR", "no"), after_sending=False)
    assert {state_after(store, clock, note, hours=1) for _ in range(3)} == {state}
    assert filed(ehr_url) == []
    hasten_note(store, OPERATOR, note, None, is_absent=True)
    assert (state_after(store, clock, note, seconds=0), len(filed(ehr_url))) == ("filed", 1)
