from datetime import timedelta

import pytest

from connectors.contracts import Demographics, LabArrival
from skills.alerts.critical_results import critical_results
from skills.tables import Tables
from tests.skills.charts import NOW, coded, observation, pressure, typed

ADULT = Demographics(age_years=60, is_deceased=False)
POTASSIUM, SODIUM, GLUCOSE, HAEMOGLOBIN, PLATELETS = "2823-3", "2951-2", "2345-7", "718-7", "777-3"


def priority(value, unit="mmol/L", loinc=POTASSIUM, *, patient=ADULT, flag="", age=timedelta(0), **arrival):
    collected = NOW - arrival.get("specimen_age", age)
    resource = observation(loinc, value, unit, at=collected, flag=flag, issued=(NOW - age).isoformat())
    tables = Tables(arrival.get("tables", {}))
    arrived = LabArrival((typed(resource, 1, tables),), NOW, arrival.get("is_live", True))
    return next((each.priority for each in critical_results(arrived, patient, tables)), None)


def child(days):
    return Demographics(days // 366, is_deceased=False, age_days=days)


@pytest.mark.parametrize(
    ("loinc", "unit", "critical", "not_critical"),
    [
        (POTASSIUM, "mmol/L", "6.11", "6.1"),
        ("6298-4", "mEq/L", "2.99", "3.0"),
        (POTASSIUM, "mmol/L", ">6.1", ">=6.1"),
        (POTASSIUM, "mmol/L", "<3.0", "<7.0"),
        (SODIUM, "mmol/L", "119", "120"),
        (SODIUM, "mEq/L", "161", "160"),
        (GLUCOSE, "mg/dL", "54", "55"),
        (GLUCOSE, "mg/dL", "451", "450"),
        (GLUCOSE, "mmol/L", "3.05", "3.0525"),
        (GLUCOSE, "mmol/L", "25.0", "24.975"),
        (HAEMOGLOBIN, "g/dL", "6.0", "6.1"),
        (HAEMOGLOBIN, "g/dL", "20", "19.9"),
        (HAEMOGLOBIN, "g/L", "60", "61"),
        (HAEMOGLOBIN, "g/L", "200", "199"),
        (PLATELETS, "10*3/uL", "40", "41"),
        (PLATELETS, "10*9/L", "1000", "999"),
        ("6301-6", "{INR}", "5.0", "4.9"),
        ("2524-7", "mmol/L", "3.5", "3.4"),
        ("2524-7", "mg/dL", "31.6", "31.5"),
        ("14118-4", "", "31.6", "31.5"),
        ("2519-7", "mEq/L", "3.5", "3.4"),
        ("14743-9", "", "1.5", "5.5"),
        ("32713-0", "mmol/L", "7.5", "4.0"),
        ("34714-6", "", "8", "2"),
        (HAEMOGLOBIN, "mmol/L", "3.7", "5.5"),
        (PLATELETS, "/cumm", "12000", "250000"),
        (PLATELETS, "G/L", "12", "250"),
    ],
)
def test_both_sides_of_each_limit(loinc, unit, critical, not_critical):
    assert (priority(critical, unit, loinc), priority(not_critical, unit, loinc)) == ("emergency", None)


@pytest.mark.parametrize(
    ("days", "loinc", "unit", "critical", "not_critical"),
    [
        (6, POTASSIUM, "mmol/L", "7.9", "7.8"),
        (6, POTASSIUM, "mmol/L", "2.7", "2.8"),
        (7, POTASSIUM, "mmol/L", "6.5", "6.4"),
        (6500, POTASSIUM, "mmol/L", "2.7", "2.8"),
        (0, SODIUM, "mmol/L", "120", "121"),
        (900, SODIUM, "mmol/L", "157", "156"),
        (1, GLUCOSE, "mmol/L", "1.7", "1.8"),
        (1, GLUCOSE, "mg/dL", "328", "327"),
        (7, GLUCOSE, "mg/dL", "46", "47"),
        (900, GLUCOSE, "mmol/L", "24.8", "24.7"),
        (28, HAEMOGLOBIN, "g/L", "68", "69"),
        (28, HAEMOGLOBIN, "g/dL", "20.9", "20.8"),
        (900, PLATELETS, "10*9/L", "52", "53"),
        (900, PLATELETS, "10*3/uL", "917", "916"),
    ],
)
def test_both_sides_of_each_childrens_limit(days, loinc, unit, critical, not_critical):
    assert [priority(value, unit, loinc, patient=child(days)) for value in (critical, not_critical)] == [
        "emergency",
        None,
    ]


def test_where_a_child_has_no_limit_only_the_senders_flag_counts():
    judged = [priority("22", "g/dL", HAEMOGLOBIN, patient=child(27), flag=flag) for flag in ("", "HH")]
    assert judged == [None, "emergency"]


@pytest.mark.parametrize(("years", "expected"), [(17, None), (18, "emergency"), (None, "emergency")])
def test_adult_limits_judge_adults_and_an_unknown_age(years, expected):
    assert priority("6.3", patient=Demographics(years, False, age_days=years and years * 365)) == expected


@pytest.mark.parametrize(
    ("age", "arrival", "expected"),
    [
        (timedelta(hours=24), {"is_live": False}, "emergency"),
        (timedelta(hours=-3), {}, "emergency"),
        (timedelta(hours=25), {}, "urgent"),
        (timedelta(days=7), {}, "urgent"),
        (timedelta(days=7, seconds=1), {}, None),
        (timedelta(hours=25), {"is_live": False}, None),
        (timedelta(0), {"specimen_age": timedelta(days=30)}, "emergency"),
        (timedelta(0), {"specimen_age": timedelta(days=31)}, None),
    ],
)
def test_history_wakes_nobody(age, arrival, expected):
    assert priority("6.8", age=age, **arrival) == expected


def test_the_senders_flag_counts_on_any_test_and_on_a_vital_sign_for_four_hours():
    assert [priority("1", "ng/mL", "10839-9", flag=flag) for flag in ("HH", "AA", "H")] == ["emergency"] * 2 + [None]
    pulses = [priority("170", "/min", "8867-4", flag="HH", age=timedelta(minutes=age)) for age in (240, 241)]
    assert pulses == ["emergency", None]


def test_a_critical_value_is_found_among_a_panels_components():
    panel = pressure(120, 80) | {"component": [coded(SODIUM, 140, "mmol/L"), coded(POTASSIUM, 7, "mmol/L")]}
    (finding,) = critical_results(LabArrival((typed(panel),), NOW, is_live=True), ADULT, Tables())
    assert finding.rule == "critical potassium"


def test_an_unknown_unit_is_not_taken_for_normal():
    assert (priority("6.8", "mmolar"), priority("4.0", "mmolar")) == ("urgent", None)


def test_a_site_adds_a_test_of_its_own():
    tables = {
        "analytes": {"calcium": {"name": "calcium", "loinc": ["17861-6"], "unit": "mg/dL"}},
        "critical_limits": {"calcium": {"above": 13, "source": "our laboratory"}},
    }
    assert [priority(value, "mg/dL", "17861-6", tables=tables) for value in ("13.1", "13")] == ["emergency", None]
