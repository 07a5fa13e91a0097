"""From approval to the EHR, on a plain server and under Epic's and Oracle's documented rules."""

import random
import re
import subprocess
import sys
import time
from base64 import b64decode
from collections import Counter

import pytest

from connectors.failures import Declined, NotSent, OutcomeUnknown
from connectors.fhir.client import FhirClient
from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, Refused
from gateway.review.approving import Approval, amend, approve, close, reject
from gateway.review.authored import list_authored, show_authored
from gateway.review.filings import NEEDS_A_PERSON, intervene, list_filings
from gateway.store.audit import Audit
from gateway.store.directory import find_chart
from gateway.store.pages import append_page
from gateway.store.tables import Run, Version
from gateway.sync.push.outbox import file_what_is_due
from skills.contract import Writing
from tests.ehrs import only
from tests.samples import CLINICIAN, OPERATOR, alerts, eventually, load, notes, oru, patient, receive, rows, run_agents

ON_THE_VISIT = Approval(encounter="visit")


@pytest.fixture
def note(site, clock, sandbox):
    site.pull()
    receive(site.store, oru(clock.now))
    run_agents(site.store, sandbox)
    return notes(site.store)[0].page.id


@pytest.fixture
def approved(site, note):
    approve(site.store, CLINICIAN, "drafts", note, ON_THE_VISIT)
    return note


def texts(site):
    return [
        b64decode(each["content"][0]["attachment"]["data"]).decode() for each in site.ehr.resources("DocumentReference")
    ]


def states(site, page, steps=2, document="drafts"):
    """The filing's state after each of some turns of the outbox, an hour apart."""
    found = []
    for _ in range(steps):
        file_what_is_due(site.store)
        found.append(show_authored(site.store, CLINICIAN, document, page).filing.state)
        site.store.clock.advance(hours=1)
    return found


def fail_once(monkeypatch, error):
    create = FhirClient.create

    def fail(*_):
        monkeypatch.setattr(FhirClient, "create", create)
        raise error

    monkeypatch.setattr(FhirClient, "create", fail)


def test_a_note_is_filed_once_by_the_vendors_rules_and_its_return_is_no_news(site, note):
    file_what_is_due(site.store)
    assert texts(site) == []
    approve(site.store, CLINICIAN, "drafts", note, ON_THE_VISIT)
    assert states(site, note) == ["filed", "filed"]
    ((document,), (text,)) = site.ehr.resources("DocumentReference"), texts(site)
    assert document["docStatus"] == ("final" if site.behaviour == "oracle" else "preliminary")
    assert document["context"]["encounter"][0]["reference"] == "Encounter/visit"
    assert "Drafted by an automated agent (clinician-agent). Approved by Dr Tester on 2026-03-02 12:00 UTC." in text
    before = len(rows(site.store, Version)), len(rows(site.store, Run))
    site.pull()
    assert (len(rows(site.store, Version)), len(rows(site.store, Run))) == before
    with pytest.raises(ChartgateError, match="already approved"):
        approve(site.store, CLINICIAN, "drafts", note, ON_THE_VISIT)


def test_a_lost_reply_is_settled_by_searching(site, approved):
    site.ehr.faults.lose_replies(1)
    assert (states(site, approved), len(texts(site))) == (["unknown", "filed"], 1)


def test_an_amendment_is_a_new_note_and_a_correction_calls_for_one(site, approved, clock):
    states(site, approved)
    receive(site.store, oru(clock.now, "4.1", status="C"))
    assert "evidence has changed" in show_authored(site.store, CLINICIAN, "drafts", approved).needs_amending
    amendment = amend(site.store, CLINICIAN, approved, "The sample was haemolysed.")
    approve(site.store, CLINICIAN, "drafts", amendment, ON_THE_VISIT)
    site.ehr.faults.lose_replies(1)
    assert states(site, amendment) == ["unknown", "filed"]
    assert [("haemolysed" in text, "automated agent" in text) for text in texts(site)] == [(False, True), (True, False)]
    assert not any(each.awaits_review for each in notes(site.store))


@pytest.fixture
def early_amendment(site, approved, monkeypatch):
    """Approved while the note that it amends is stuck in the outbox."""
    fail_once(monkeypatch, Declined("the EHR", "no"))
    assert states(site, approved, 1) == ["declined"]
    amendment = amend(site.store, CLINICIAN, approved, "The sample was haemolysed.")
    approve(site.store, CLINICIAN, "drafts", amendment, ON_THE_VISIT)
    assert (states(site, amendment), texts(site)) == (["waiting", "waiting"], [])
    return amendment


@only("plain")
def test_an_amendment_is_filed_only_after_its_note(site, approved, early_amendment):
    intervene(site.store, OPERATOR, approved, None)
    assert states(site, early_amendment)[-1] == "filed"
    assert ["haemolysed" in text for text in texts(site)] == [False, True]


@only("plain")
def test_the_amendment_of_a_rejected_note_comes_back_for_review(site, approved, early_amendment):
    reject(site.store, CLINICIAN, "drafts", approved)
    assert (states(site, early_amendment, 1), texts(site)) == (["returned"], [])


@only("epic")
def test_the_encounter_is_confirmed_never_guessed(site, note):
    for approval in (Approval(), Approval(encounter="someone-elses")):
        with pytest.raises(ChartgateError, match="The latest: visit"):
            approve(site.store, CLINICIAN, "drafts", note, approval)
    assert notes(site.store)[0].page.status == "draft"


@only("plain")
@pytest.mark.parametrize("role", ["clinician-agent", "patient-agent", "gateway", "operator", "feed"])
def test_only_a_clinician_approves(site, note, role):
    with pytest.raises(Refused):
        approve(site.store, Principal("someone", role), "drafts", note, Approval())
    reject(site.store, CLINICIAN, "drafts", note)
    with pytest.raises(ChartgateError, match="rejected"):
        approve(site.store, CLINICIAN, "drafts", note, Approval())


@only("plain")
def test_approval_is_of_the_version_and_the_evidence_that_were_read(database, site, clock, sandbox, note):
    receive(site.store, oru(clock.now, "7.4", order="F2"))
    run_agents(site.store, sandbox)
    for stale in (None, 1):
        with pytest.raises(ChartgateError, match="now at version 2"):
            approve(site.store, CLINICIAN, "drafts", note, Approval(stale))
    clock.advance(minutes=5)
    receive(site.store, oru(clock.now, "4.1", status="C"))
    with pytest.raises(ChartgateError, match="evidence has changed"):
        approve(site.store, CLINICIAN, "drafts", note, Approval(2))
    approve(site.store, CLINICIAN, "drafts", note, Approval(2, despite_changes=True))
    assert states(site, note) == ["filed", "filed"]


@only("epic")
@pytest.mark.parametrize("change", ["correction", "merge"])
def test_a_change_after_approval_sends_the_note_back_to_review(site, approved, clock, change):
    clock.advance(minutes=5)
    if change == "correction":
        receive(site.store, oru(clock.now, "4.1", status="C"))
    else:
        site.ehr.put(patient("bob", "1002"))
        site.ehr.merge("ada", "bob")
        site.pull()
    assert (states(site, approved), texts(site)) == (["returned", "returned"], [])
    draft = notes(site.store)[0].page
    assert draft.status == "draft"
    approve(site.store, CLINICIAN, "drafts", approved, Approval(draft.number, encounter="visit", despite_changes=True))
    assert states(site, approved, 1) == ["filed"]
    (document,) = site.ehr.resources("DocumentReference")
    assert document["subject"]["reference"] == ("Patient/bob" if change == "merge" else "Patient/ada")


def test_a_patient_whom_no_ehr_knows_gets_no_filing(store, clock, sandbox):
    load(store, patient())
    receive(store, oru(clock.now))
    run_agents(store, sandbox)
    approve(store, CLINICIAN, "drafts", notes(store)[0].page.id, Approval())
    assert (notes(store)[0].page.status, list_filings(store, OPERATOR)) == ("approved", [])


@only("plain")
def test_what_was_certainly_not_sent_is_sent_later(site, approved, monkeypatch):
    site.configure(client_id="unregistered")
    assert states(site, approved, 1) == ["waiting"]
    site.configure()
    fail_once(monkeypatch, NotSent("the EHR", "down"))
    assert (states(site, approved), len(texts(site))) == (["waiting", "filed"], 1)


@only("plain")
@pytest.mark.parametrize(
    ("error", "state", "finding", "copies"),
    [
        (OutcomeUnknown, "unknown", "absent", 1),
        (OutcomeUnknown, "unknown", "present", 0),
        (Declined, "declined", None, 1),
    ],
)
def test_otherwise_only_a_person_settles_it(site, approved, monkeypatch, error, state, finding, copies):
    fail_once(monkeypatch, error("the EHR", "no"))
    assert (states(site, approved, 3), texts(site)) == ([state] * 3, [])
    intervene(site.store, OPERATOR, approved, finding)
    assert (states(site, approved), len(texts(site))) == (["filed", "filed"], copies)


@pytest.fixture(params=["alerts", "proposals"])
def raised(request, site, note):
    """An alert approved as a Flag, or a proposal as a Task."""
    (item,) = list_authored(site.store, CLINICIAN, request.param)
    approve(site.store, CLINICIAN, request.param, item.page.id, Approval())
    return request.param, item.page.id, {"alerts": "Flag", "proposals": "Task"}[request.param]


def test_flags_and_tasks_go_where_they_are_taken_and_end_with_their_page(site, raised):
    document, page, resource_type = raised
    if site.behaviour != "plain":
        assert states(site, page, 1, document) == ["declined"]
        return
    site.ehr.faults.lose_replies(1)
    assert states(site, page, 1, document) == ["unknown"]
    close(site.store, CLINICIAN, document, page)
    site.ehr.faults.lose_replies(1)
    assert states(site, page, 3, document) == ["closing", "closing", "closed"]
    assert [each["status"] for each in site.ehr.resources(resource_type)] in (["inactive"], ["cancelled"])


@only("plain")
def test_on_a_conflict_the_ehr_wins_and_the_clinician_is_told(site, raised):
    document, page, resource_type = raised
    states(site, page, 1, document)
    (theirs,) = site.ehr.resources(resource_type)
    site.ehr.put(theirs | {"code": {"text": "Reworded on the ward"}})
    close(site.store, CLINICIAN, document, page)
    assert states(site, page, 2, document) == ["overruled", "overruled"]
    assert [each["status"] for each in site.ehr.resources(resource_type)] == [theirs["status"]]
    assert any("was left as it is" in alert.writing.title for alert in alerts(site.store))


@only("plain")
@pytest.mark.parametrize(("finding", "state"), [("absent", "closed"), ("present", "overruled")])
def test_settling_an_unknown_outcome_never_opens_what_has_been_ended(site, raised, monkeypatch, finding, state):
    document, page, resource_type = raised
    fail_once(monkeypatch, OutcomeUnknown("the EHR", "no answer"))
    states(site, page, 1, document)
    close(site.store, CLINICIAN, document, page)
    intervene(site.store, OPERATOR, page, finding)
    assert (states(site, page, 1, document), site.ehr.resources(resource_type)) == ([state], [])


@only("epic")
def test_nothing_is_filed_on_a_patient_merged_since_the_last_pull_and_it_can_be_rejected(site, approved):
    site.ehr.put(patient("bob", "1002"))
    site.ehr.merge("ada", "bob")
    assert (states(site, approved, 1), texts(site)) == (["declined"], [])
    reject(site.store, CLINICIAN, "drafts", approved)
    assert states(site, approved, 1) == ["closed"]


SENDER = """
from gateway.home import Home
from gateway.store.store import Store
from gateway.sync.push.outbox import file_what_is_due
file_what_is_due(Store(Home.from_environment()))
"""


@only("epic")
def test_two_hundred_notes_with_replies_lost_and_senders_killed(site, clock):
    store, chance = site.store, random.Random(4)
    store.home.settings_file.write_text(
        f'[sources.ehr]\nurl = "{site.ehr.url}"\nclient_id = "gateway"\nrequests_per_second = 2000'
    )
    site.pull()
    for number in range(200):
        writing, chart = Writing("drafts", f"Note {number}", ()), find_chart(store, "ada")
        page = store.write(lambda transaction, w=writing, c=chart: append_page(transaction, CLINICIAN, c, w, ""))
        approve(store, CLINICIAN, "drafts", page, ON_THE_VISIT)
    site.ehr.faults.lose_replies(chance=0.15, seed=4)
    for _ in range(4):
        before = len(texts(site))
        senders = [subprocess.Popen([sys.executable, "-c", SENDER]) for _ in range(2)]
        eventually(lambda before=before: len(texts(site)) > before + 10 or all(s.poll() == 0 for s in senders))  # noqa: B023
        for sender in senders:
            time.sleep(chance.random() / 10)
            sender.kill()
            sender.wait()
    clock.now = clock.now.replace(year=2100)
    for _ in range(2):
        file_what_is_due(store)
        clock.advance(hours=1)
    copies = Counter(re.search(r"Chartgate reference: (\w+)", text)[1] for text in texts(site))
    filings = list_filings(store, OPERATOR)
    assert (len(filings), set(copies.values())) == (200, {1})
    assert {filing.page for filing in filings if filing.state == "filed"} == copies.keys()
    assert all(filing.state == "filed" or filing.state in NEEDS_A_PERSON for filing in filings)
    assert (len(copies) >= 192, list(Audit(store).problems())) == (True, [])
