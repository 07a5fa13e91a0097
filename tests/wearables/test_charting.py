from datetime import date, timedelta
from decimal import Decimal

import pytest

from fhir_mapping.validation import fhir_problems
from fhir_mapping.wearables.reports import DoseReport, SymptomReport
from gateway.access.policy import Principal, Refused
from gateway.agents.services import wearables as wearable_service
from gateway.memory.fitting import PAGE_CHARACTERS
from gateway.memory.lookups import results_by_code
from gateway.store.audit import Audit
from gateway.store.directory import find_chart, find_record
from gateway.store.tables import Event, Version
from gateway.sync.merging import unmerge
from gateway.sync.wearables import readings as intake
from gateway.sync.wearables.reports import report_dose, report_symptom
from tests.samples import OPERATOR, charts, hl7, load, mrn, patient, pid, receive, resources, rows, text
from tests.wearables.devices import BEA_INTO_ADA, MORNING, connector, days, measured, readings, wear


def test_a_day_is_one_valid_observation_that_keeps_every_sample_and_mark(store):
    load(store, patient())
    assert wear(store, measured(70), measured("81.5", 1), measured(200, 2, poor=True)) == 3
    (observation,) = resources(store, "ada", "Observation")
    assert (fhir_problems(observation), observation["subject"]) == ([], {"reference": "Patient/ada"})
    found = connector(store).readings("heart_rate", MORNING + timedelta(minutes=1))
    assert [(each.at - MORNING, str(each.value), each.is_poor_signal) for each in found] == [
        (timedelta(minutes=1), "81.5", False),
        (timedelta(minutes=2), "200", True),
    ]
    (day,) = days(store)
    assert (day.day, day.count, day.low, day.mean, day.high) == (MORNING.date(), 2, 70, Decimal("75.75"), 81.5)
    store.seal()
    assert (len(charts(store)), list(Audit(store).problems())) == (1, [])


def test_only_what_is_new_is_added(ward):
    wear(ward, measured(70), measured(71, 1))
    events = len(rows(ward, Event))
    assert (wear(ward, measured(71, 1), measured("70.0")), len(rows(ward, Event))) == (0, events)
    assert wear(ward, measured(71, 1), measured(69, -1), measured(72, 1)) == 2
    assert readings(ward) == ["69", "70", "71", "72"]


def test_a_mark_that_comes_later_is_kept(ward):
    wear(ward, measured(200))
    assert [wear(ward, measured(200, poor=poor)) for poor in (True, False)] == [1, 0]
    assert (days(ward), readings(ward)) == ([], ["200"])


def test_a_change_of_the_sites_zone_repeats_nothing(ward):
    late = measured(70, 15 * 60)
    wear(ward, late)
    ward.settings.time_zone = "UTC"
    assert wear(ward, late) == 0


def test_a_live_device_never_rewrites_more_than_a_short_stretch(ward, monkeypatch):
    monkeypatch.setattr(intake, "FULL_STRETCH", 5)
    for minute in range(22):
        wear(ward, measured(60 + minute, minute))
    assert max(version.number for version in rows(ward, Version, document="wearables")) == 5
    (day,) = days(ward)
    assert (len(day.citations), day.count, day.low, day.mean, day.high) == (5, 22, 60, 70.5, 81)


def test_days_are_local_and_a_night_belongs_to_its_morning(ward):
    wear(ward, measured(70, 16 * 60 - 1), measured(80, 16 * 60))
    assert [(day.day.day, day.mean) for day in days(ward)] == [(1, 70), (2, 80)]
    stages = [measured(120, minute, "sleep", 120, unit="min") for minute in (-600, -480, -360)]
    wear(ward, *stages)
    assert [(day.day, day.total) for day in days(ward, "sleep")] == [(date(2026, 3, 1), 360)]


def test_steps_on_both_phone_and_watch_count_once(ward):
    watch, phone = measured(1000, 0, "steps", 10), measured(800, 5, "steps", 10, device="Phone")
    wear(ward, watch, phone, measured(300, 60, "steps", 5, device="Phone"), measured(500, 120, "steps", 5))
    assert [day.total for day in days(ward, "steps")] == [1000 + 400 + 300 + 500]


def test_the_newest_readings_are_the_ones_given(ward, monkeypatch):
    monkeypatch.setattr(wearable_service, "MAX_READINGS", 2)
    wear(ward, measured(60, -60 * 24 * 40), measured(61, -60 * 24), measured(62), measured(63, 1))
    assert readings(ward) == ["62", "63"]


@pytest.mark.parametrize(("minutes_old", "priority"), [(240, "routine"), (241, "")])
def test_only_fresh_readings_wake_anyone(ward, minutes_old, priority):
    wear(ward, measured(70, -minutes_old, since=ward.clock()))
    assert [event.priority for event in rows(ward, Event, document="wearables")] == [priority]


def test_readings_are_neither_vitals_nor_another_patients(ward):
    wear(ward, measured(70))
    with ward.read_chart(OPERATOR, find_chart(ward, "ada"), "vitals") as chart:
        assert results_by_code(chart, ["8867-4", "heart_rate"]) == []
    assert readings(ward, who="bea") == []
    with pytest.raises(Refused):
        connector(ward, role="device").daily("heart_rate", date.min)
    stranger = Principal("bea's phone", "patient", find_chart(ward, "bea"))
    with pytest.raises(Refused):
        intake.ReadingIntake(ward, stranger, find_record(ward, "ada"), is_live=True).take([measured(70)])


@pytest.mark.parametrize("is_worn_first", [True, False])
def test_readings_leave_with_their_patient_when_a_merge_is_undone(ward, is_worn_first):
    steps = [lambda: wear(ward, measured(90), who="bea"), lambda: load(ward, BEA_INTO_ADA)]
    for step in steps if is_worn_first else steps[::-1]:
        step()
    wear(ward, measured(60, 1))
    assert readings(ward) == ["90", "60"]
    unmerge(ward, OPERATOR, find_chart(ward, "ada"))
    assert (readings(ward), readings(ward, who="bea")) == (["60"], ["90"])


def test_readings_do_not_keep_one_patients_records_apart(ward):
    receive(ward, hl7("ADT^A04", ward.clock(), pid("77")))
    wear(ward, measured(90), who="77")
    wear(ward, measured(60, 1))
    load(ward, patient(identifier=[mrn("77")]))
    assert readings(ward) == ["90", "60"]


def test_pages_are_tables_of_days(ward):
    wear(ward, *(measured(60 + minute % 21, minute) for minute in range(420)), measured(250, -1, poor=True))
    wear(ward, *(measured(9000, -1440 * day, "steps", 60) for day in range(70)))
    root = f"/patients/{find_chart(ward, 'ada')}"
    assert "Wearables and home devices, 2025-12-22 to 2026-03-01: heart rate, steps" in text(ward, root)
    assert "Latest day: mean 70 /min, from 60 to 80" in text(ward, f"{root}/wearables")
    assert "| 2026-03-01 | 60 | 70 | 80 | 420 | 1 | Watch |" in text(ward, f"{root}/wearables/heart-rate/2026-03.md")
    january = text(ward, f"{root}/wearables/steps/2026-01.md")
    assert (january.count("| 9,000 |"), len(january) < PAGE_CHARACTERS) == (31, True)


def test_symptoms_and_doses_are_valid_fhir_and_read_well(ward):
    record = find_record(ward, "ada").id
    for symptom in SymptomReport(MORNING, "Short of breath", 0), SymptomReport(MORNING, "Dizzy | faint"):
        report_symptom(ward, OPERATOR, record, symptom)
    report_dose(ward, OPERATOR, record, DoseReport(MORNING, "Ramipril 5 mg", False, reason="ran out"))
    assert [fhir_problems(resource) for resource in resources(ward, "ada")] == [[]] * 4
    assert {(s.text, s.severity) for s in connector(ward).symptoms(MORNING)} == {
        ("Short of breath", 0),
        ("Dizzy | faint", None),
    }
    assert connector(ward).symptoms(MORNING + timedelta(seconds=1)) == []
    assert "| 2026-03-01 08:00 -05:00 | Short of breath | 0 |" in text(ward, f"/patients/{record}/reported/symptoms.md")
    assert [version.source for version in rows(ward, Version, document="medications")] == ["patient"]
