from datetime import timedelta
from decimal import Decimal

import pytest

from connectors.contracts import Citation, Demographics, Measurement
from gateway.agents.runs import carry_out, take_deliveries, work_off
from gateway.demo.resources import emergency_visit, results
from gateway.review.approving import close
from gateway.review.authored import list_authored
from gateway.store.pages import writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Run
from skills.arithmetic.triage import TRIAGE, Arrival
from skills.tables import Tables
from tests.agents.test_runs import Interrupted
from tests.samples import CLINICIAN, hl7, pid, receive, rows
from tests.skills.charts import vitals
from tests.workflows.staging import happen, text_of, titles

WELL = {"heart_rate": 70, "respiratory_rate": 14, "oxygen_saturation": 98}
BABY = {"heart_rate": 140, "respiratory_rate": 36}


def level(*complaints, days=20_000, pain=0, history="", is_pregnant=False, normal=WELL, **values):
    measured = {
        name: Measurement(Citation("s", "Observation", name, 1), name, None, Decimal(str(value)), None, name)
        for name, value in (normal | values).items()
    }
    arrival = Arrival(
        Demographics(days // 365, False, age_days=days), list(complaints), pain, measured, history, is_pregnant
    )
    return Tables()[TRIAGE].reasons(arrival)[0].level


@pytest.mark.parametrize(
    ("complaint", "expected"),
    [
        ("Found unresponsive", 1),
        ("no pulse on arrival", 1),
        ("not breathing", 1),
        ("CHEST PAIN", 2),
        ("Slurred speech", 2),
        ("can't breathe", 2),
        ("no fever but chest pain", 2),
        ("no appetite and chest pain", 2),
        ("denies nausea, short of breath", 2),
        ("Abdominal pain, denies chest pain", 3),
        ("something in the water", 3),
        ("sleep apnea mask broke", 3),
        ("Ankle sprain, no head injury or syncope", 3),
        ("Sprained left ankle yesterday", 4),
        ("Knee pain, no response to ibuprofen", 3),
        ("Cut wrists on purpose", 2),
        ("Coughing up bright red blood", 2),
        ("Back pain, lost control of bladder", 3),
        ("Insulin refill, blood sugar 600", 3),
        ("Prescription refill", 5),
    ],
)
def test_complaints(complaint, expected):
    assert level(complaint) == expected


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"heart_rate": 100}, 4),
        ({"heart_rate": 101}, 2),
        ({"respiratory_rate": 21}, 2),
        ({"oxygen_saturation": 92}, 4),
        ({"oxygen_saturation": 91}, 2),
        ({"oxygen_saturation": 84}, 1),
        ({"systolic_pressure": 79}, 1),
        ({"systolic_pressure": 89}, 2),
        ({"systolic_pressure": 185}, 4),
        ({"systolic_pressure": 160, "is_pregnant": True}, 2),
        ({"temperature": 40}, 2),
        ({"heart_rate": 40, "days": 2200}, 1),
        (BABY | {"systolic_pressure": 79, "days": 400}, 4),
        (BABY | {"heart_rate": 141, "days": 400}, 2),
        (BABY | {"temperature": 38.1, "days": 400}, 4),
        (BABY | {"temperature": 38.1, "days": 60}, 2),
        (BABY | {"temperature": 35.5, "days": 20}, 2),
        (BABY | {"days": 60}, 3),
        ({"pain": 6}, 4),
        ({"pain": 7}, 2),
        ({"normal": {}}, 3),
    ],
)
def test_both_sides_of_each_limit(facts, expected):
    assert level("cough", **facts) == expected


def test_history_matters_and_a_mild_complaint_does_not_speak_for_an_unknown_one():
    assert (level("fever"), level("fever", history="cisplatin 50 MG Injection")) == (3, 2)
    assert (level("fell at home"), level("fell at home", history="Warfarin Sodium 5 MG")) == (3, 2)
    assert level("fever", days=20, **BABY) == level("headache", is_pregnant=True) == 2
    assert level("headache", history="Past pregnancy history of miscarriage") == 3
    assert (level("refill", "something else"), level()) == (3, 3)


def registration(clock, event="A04", setting="E", reason="Ankle sprain"):
    return hl7(f"ADT^{event}", clock.now, pid(), f"PV1|1|{setting}|{'|' * 16}V1", f"PV2|||^{reason}")


@pytest.mark.parametrize(("event", "setting"), [("A03", "E"), ("A06", "I"), ("A11", "E")])
def test_a_registration_message_joins_the_queue_and_the_visits_end_leaves_it(ward, clock, sandbox, event, setting):
    receive(ward, registration(clock))
    work_off(ward, sandbox)
    (entry,) = list_authored(ward, CLINICIAN, "triage", "open")
    assert (entry.writing.title, entry.writing.entry.by) == ("Level 3 (provisional): Ankle sprain", "clinician-agent")
    clock.advance(hours=2)
    receive(ward, registration(clock, event, setting))
    work_off(ward, sandbox)
    assert list_authored(ward, CLINICIAN, "triage", "open") == []


def test_of_three_agents_on_duty_exactly_one_takes_the_case(home, clock, sandbox):
    (home.path / "duty.toml").write_text('[second]\nlike = "clinician-agent"\n[third]\nlike = "clinician-agent"')
    home.settings_file.write_text('[agents]\nplugins = ["duty.toml"]')
    with Store(home, clock) as store:
        receive(store, registration(clock))
        carry_out(store, sandbox, take_deliveries(store)[0].id)
        racing = [run.id for run in rows(store, Run) if run.role in ("clinician-agent", "second", "third")]
        store.write(lambda t: [setattr(t.session.get_one(Run, id), "state", "delivered") for id in racing])

        def race(first=None, *others):
            """Each reads the queue before any has written to it."""
            if first:
                carry_out(store, Interrupted(sandbox, lambda: race(*others)), first)

        race(*racing)
        assert sorted(rows(store, Run, id=id)[0].state for id in racing) == ["done", "waiting", "waiting"]
        work_off(store, sandbox)
        assert [writing_of(page).entry.state for page in rows(store, AuthoredPage, document="triage")].count(
            "accepted"
        ) == 1


def test_only_a_provisional_level_is_lowered_and_a_resolved_entry_stays_so(ward, stage_for, clock):
    happen(stage := stage_for(), stage.send, emergency_visit("Sore throat", clock.now))
    for pulse, expected in ((70, "Level 4"), (125, "Level 2"), (70, "Level 2")):
        clock.advance(minutes=10)
        happen(stage, stage.send, *results(clock.now, pulse=pulse, respirations=14, saturation=98))
        assert [title[:7] for title in titles(stage, "triage")] == [expected]
    close(ward, CLINICIAN, "triage", stage.pages("triage")[0].id)
    happen(stage, stage.send, *results(clock.now, pulse=72))
    assert titles(stage, "triage", "open") == []


def test_an_immediate_case_is_taken_at_once_and_an_old_visit_wakes_nobody(stage_for, clock):
    happen(now := stage_for(), now.send, emergency_visit("Cardiac arrest after chest pain", clock.now))
    happen(old := stage_for(), old.send, emergency_visit("Cardiac arrest", clock.now - timedelta(days=2)))
    assert [(page.priority, page.writer) for page in now.pages("triage")] == [("emergency", "clinician-agent")]
    assert old.pages("triage") == []


def test_a_bedside_emergency_calls_the_rapid_response_team_once_and_a_laboratory_one_no_team(stage_for, clock):
    sick, lab = stage_for(), stage_for()
    for pulse in (125, 140):
        clock.advance(minutes=5)
        happen(sick, sick.send, *vitals(clock.now, breaths=28, systolic=85, pulse=pulse))
    happen(lab, lab.send, *results(clock.now, potassium=6.9))
    assert (titles(sick, "codes"), len(sick.pages("responses"))) == (["Rapid response called"], 2)
    assert "Go to the patient now" in text_of(sick.pages("responses")[0])
    assert (len(lab.pages("escalations")), lab.pages("codes")) == (1, [])


def test_an_emergency_is_delivered_ahead_of_all_routine_work(ward, stage_for, sandbox):
    for _ in range(20):
        stage_for().wear("watch", {"heart_rate": [70]})
    (failing := stage_for()).wear("oximeter", {"oxygen_saturation": [79, 78, 77]})
    for _ in range(2):
        for run in (run for run in take_deliveries(ward) if run.queue == "emergency"):
            carry_out(ward, sandbox, run.id)
    assert (len(failing.pages("escalations")), len(failing.pages("codes"))) == (1, 1)
    assert rows(ward, Run, queue="general", state="done") == []


def test_a_patient_who_is_still_waiting_after_a_day_is_still_reassessed(stage_for, clock):
    happen(stage := stage_for(), stage.send, emergency_visit("Sore throat", clock.now))
    clock.advance(hours=25)
    happen(stage, stage.send, *results(clock.now, pulse=125))
    assert titles(stage, "triage")[0].startswith("Level 2")


def test_a_stay_that_nobody_closed_does_not_keep_help_from_the_home(stage_for, clock):
    stage = stage_for(emergency_visit("Asthma", clock.now - timedelta(days=100)))
    happen(stage, stage.wear, "oximeter", {"oxygen_saturation": [79, 78, 77]})
    assert sorted(page.key for page in stage.pages("codes")) == ["home response", "rapid response"]
