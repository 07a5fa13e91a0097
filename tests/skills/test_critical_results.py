from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from connectors.contracts import Citation, Demographics, LabArrival, LabResult, Quantity
from skills.critical_results import critical_results, priority_of

NOW = datetime(2026, 3, 2, tzinfo=UTC)
ADULT = Demographics(age_years=60, is_deceased=False)
POTASSIUM, GLUCOSE, HAEMOGLOBIN = "2823-3", "2345-7", "718-7"


def priority(value, unit="mmol/L", loinc=POTASSIUM, *, patient=ADULT, flags=(), age=timedelta(0), **arrival):
    number = value.lstrip("<>=")
    quantity = Quantity(Decimal(number), unit, value.removesuffix(number))
    citation = Citation("s", "Observation", "1", arrival.get("version", 1))
    collected = NOW - arrival.get("specimen_age", age)
    result = LabResult(citation, "Test", (loinc,), quantity, value, flags, collected, "", NOW - age)
    return priority_of(critical_results(LabArrival((result,), NOW, arrival.get("is_live", True)), patient))


@pytest.mark.parametrize(
    ("loinc", "unit", "critical", "not_critical"),
    [
        (POTASSIUM, "mmol/L", "6.11", "6.1"),
        ("6298-4", "mEq/L", "2.99", "3.0"),
        (POTASSIUM, "mmol/L", ">6.1", ">=6.1"),
        (POTASSIUM, "mmol/L", "<3.0", "<7.0"),
        ("2951-2", "mmol/L", "119", "120"),
        ("2951-2", "mmol/L", "161", "160"),
        (GLUCOSE, "mg/dL", "54", "55"),
        (GLUCOSE, "mg/dL", "451", "450"),
        (GLUCOSE, "mmol/L", "3.0", "3.1"),
        (GLUCOSE, "mmol/L", "25.0", "24.9"),
        (HAEMOGLOBIN, "g/dL", "6.0", "6.1"),
        (HAEMOGLOBIN, "g/L", "200", "199"),
        ("777-3", "10*3/uL", "40", "41"),
        ("777-3", "10*9/L", "1000", "999"),
        ("6301-6", "{INR}", "5.0", "4.9"),
        ("2524-7", "mmol/L", "3.5", "3.4"),
    ],
)
def test_both_sides_of_each_limit(loinc, unit, critical, not_critical):
    assert (priority(critical, unit, loinc), priority(not_critical, unit, loinc)) == ("emergency", None)


@pytest.mark.parametrize(
    ("age", "arrival", "expected"),
    [
        (timedelta(hours=24), {"is_live": False}, "emergency"),
        (timedelta(hours=-3), {}, "emergency"),
        (timedelta(hours=25), {}, "urgent"),
        (timedelta(days=7), {}, "urgent"),
        (timedelta(days=7, seconds=1), {}, None),
        (timedelta(hours=25), {"is_live": False}, None),
        (timedelta(hours=25), {"version": 2}, None),
        (timedelta(0), {"specimen_age": timedelta(days=3000)}, None),
    ],
)
def test_history_wakes_nobody(age, arrival, expected):
    assert priority("6.8", age=age, **arrival) == expected


def test_the_senders_flag_always_counts():
    assert priority("1", "ng/mL", "10839-9", flags=("HH",)) == "emergency"
    assert priority("1", "ng/mL", "10839-9", flags=("H",)) is None


def test_adult_limits_do_not_judge_a_child_but_do_judge_an_unknown_age():
    child = Demographics(age_years=17, is_deceased=False)
    assert (priority("6.5", patient=child), priority("6.5", patient=child, flags=("HH",))) == (None, "emergency")
    assert priority("6.5", patient=Demographics(None, False)) == "emergency"


def test_nothing_is_raised_for_a_patient_who_has_died():
    assert priority("6.8", patient=Demographics(60, is_deceased=True)) is None


def test_an_unknown_unit_is_not_taken_for_normal():
    assert (priority("6.8", "mmolar"), priority("4.0", "mmolar")) == ("urgent", None)
