"""Worked values, and both sides of each published threshold."""

from datetime import date, timedelta
from decimal import Decimal

import pytest

from skills.alerts.early_warning import score_of
from skills.arithmetic.blood_pressure import BLOOD_PRESSURE
from skills.arithmetic.coverage import Fill, days_covered
from skills.arithmetic.kidney import KIDNEY
from skills.arithmetic.news2 import NEWS2
from skills.arithmetic.trend import TRENDS
from skills.tables import Tables
from tests.skills.charts import NOW, ago, creatinine, observation, pressure, typed, vitals

TABLES = Tables()
KIDNEYS = TABLES[KIDNEY]


def score(*observations, on_scale_2=False):
    return score_of([each for o in observations for each in typed(o).measurements], on_scale_2, TABLES, NOW)


def mg_dl(value, unit):
    return typed(creatinine(value, unit)).measurements[0].value


@pytest.mark.parametrize(
    ("sign", "points"),
    [
        ("breaths", {8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 21: 2, 24: 2, 25: 3}),
        ("saturation", {91: 3, "91.4": 3, "91.5": 2, 93: 2, 94: 1, 95: 1, 96: 0}),
        ("systolic", {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3}),
        ("pulse", {0: 3, 40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3}),
        ("celsius", {"35.0": 3, "35.1": 1, "36.0": 1, "36.1": 0, "38.04": 0, "38.05": 1, "39.0": 1, "39.1": 2}),
        ("fahrenheit", {"95.0": 3, "95.1": 1, "96.8": 1, "96.9": 0, "100.4": 0, "100.5": 1, "102.2": 1, "102.3": 2}),
        ("flow", {0: 0, "0.5": 2}),
        ("avpu", {"Alert": 0, "Confused": 3, "V": 3, "Pain": 3, "Unresponsive": 3, "Obtunded": 3}),
    ],
)
def test_news2_changes_band_at_the_published_edges(sign, points):
    assert {value: score(*vitals(**{sign: value})).total for value in points} == points


@pytest.mark.parametrize(
    ("flow", "points"),
    [
        (0, {83: 3, 84: 2, 85: 2, 86: 1, 87: 1, 88: 0, 92: 0, 93: 0, 100: 0}),
        (2, {83: 5, 88: 2, 92: 2, 93: 3, 94: 3, 95: 4, 96: 4, 97: 5}),
    ],
)
def test_news2s_second_saturation_scale(flow, points):
    assert {value: score(*vitals(saturation=value, flow=flow), on_scale_2=True).total for value in points} == points


def test_news2_reads_panels_kilopascals_pairs_and_inspired_oxygen():
    pair = observation("55284-4", "88/50", None)
    oxygen = [observation("3150-0", *given) for given in ((21, "%"), (24, "%"), ("0.4", "1"))]
    assert [score(each).total for each in (pressure(88, 50), pressure(12, 7, unit="kPa"), pair)] == [3, 3, 3]
    assert [score(each).total for each in oxygen] == [0, 2, 2]


def test_news2_takes_the_newest_value_and_leaves_out_what_cannot_be_true_or_read():
    assert score(*vitals(pulse=80), *vitals(ago(hours=1), pulse=140)).total == 0
    assert score(*vitals(pulse=80), *vitals(pulse=140), *vitals(pulse=70)).total == 3
    unusable = score(*vitals(saturation=0, celsius="98.6", avpu="asleep", pulse=900), observation("8310-5", 50, ""))
    assert (unusable.points, unusable.title) == ({}, "NEWS2 at least 0")


def test_news2_tells_celsius_from_fahrenheit_without_a_unit():
    assert [score(observation("8310-5", value, "")).total for value in (34, "40.2", "98.6", 104)] == [3, 2, 0, 2]


def test_an_older_value_does_not_hide_a_newer_one_that_cannot_be_read():
    normal = vitals(ago(hours=1), breaths=16, saturation=98, flow=0, systolic=120, pulse=70, celsius=37, avpu="A")
    doubtful = score(*normal, *vitals(avpu="RASS -4"))
    assert (score(*normal).title, doubtful.title) == ("NEWS2 0", "NEWS2 at least 0")
    assert "Could not be scored: Consciousness RASS -4" in doubtful.caveats


@pytest.mark.parametrize(("ahead", "real"), [(70, 140), (140, 70)])
def test_of_a_value_dated_ahead_and_the_newest_real_one_the_worse_counts(ahead, real):
    assert score(*vitals(ago(hours=-5), pulse=ahead), *vitals(ago(minutes=1), pulse=real)).total == 3


@pytest.mark.parametrize(
    ("points", "response"),
    [
        ([0], "routine"),
        ([1], "nurse"),
        ([2, 2], "nurse"),
        ([3, 1], "urgent ward"),
        ([3, 2], "urgent assessment"),
        ([2, 2, 2], "urgent assessment"),
        ([3, 2, 2], "emergency"),
    ],
)
def test_the_most_urgent_response_applies(points, response):
    assert TABLES[NEWS2].response(points).startswith(response)


@pytest.mark.parametrize(
    ("sex", "age", "conventional", "si", "egfr"),
    [("male", 50, "1.0", "88.4", 91.69), ("female", 40, "0.6", "53.04", 116.30), ("female", 70, "2.0", "176.8", 26.38)],
)
def test_ckd_epi_worked_values(sex, age, conventional, si, egfr):
    values = mg_dl(conventional, "mg/dL"), mg_dl(si, "umol/L")
    assert [round(KIDNEYS.ckd_epi.egfr(float(value), age, sex), 2) for value in values] == [egfr, egfr]


def test_g_stages():
    edges = {89.5: "G1", 89.4: "G2", 60: "G2", 59: "G3a", 45: "G3a", 44: "G3b", 30: "G3b", 29: "G4", 15: "G4", 14: "G5"}
    assert {egfr: KIDNEYS.stages.g_stage(egfr) for egfr in edges} == edges


@pytest.mark.parametrize(("unit", "edges"), [("mg/g", "29.9 30 300 301"), ("mg/mmol", "2.9 3 30 30.1")])
def test_a_stages(unit, edges):
    assert [KIDNEYS.stages.a_stage(Decimal(each), unit) for each in edges.split()] == ["A1", "A2", "A2", "A3"]


def test_a_bound_is_staged_only_if_all_of_it_is_in_one_stage():
    bounds = (30, "<"), (50, "<"), (300, ">"), (20, ">")
    assert [KIDNEYS.stages.a_stage(Decimal(acr), "mg/g", sign) for acr, sign in bounds] == ["A1", None, "A3", None]


@pytest.mark.parametrize(
    ("unit", "baseline", "hours", "stages"),
    [
        ("mg/dL", "1.0", 48, {"1.29": 0, "1.3": 1}),
        ("mg/dL", "1.0", 49, {"1.49": 0, "1.5": 1, "1.99": 1, "2.0": 2, "2.99": 2, "3.0": 3}),
        ("mg/dL", "3.6", 24, {"3.99": 1, "4.0": 3}),
        ("mg/dL", "3.9", 24, {"4.1": 0}),
        ("umol/L", "100", 48, {"126": 0, "126.5": 1}),
        ("umol/L", "100", 168, {"149": 0, "150": 1, "199": 1, "200": 2, "299": 2, "300": 3}),
        ("umol/L", "300", 24, {"353": 1, "353.6": 3}),
    ],
)
def test_acute_injury_stages(unit, baseline, hours, stages):
    earlier = [(ago(hours=hours), mg_dl(baseline, unit))]
    assert {value: KIDNEYS.injury.stage(mg_dl(value, unit), NOW, earlier) for value in stages} == stages


@pytest.mark.parametrize(("region", "risks"), [("north_america", [13.16, 35.63]), ("elsewhere", [9.01, 30.63])])
def test_kidney_failure_risk_worked_values(region, risks):
    equation = Tables({"kidney": {"failure_risk": {"region": region}}})[KIDNEY].failure_risk
    in_si = float(typed(observation("14959-1", "33.9367", "mg/mmol")).measurements[0].value)
    for acr in (300, in_si):
        assert [round(risk, 2) for risk in equation.percents(65, "male", 25, acr)] == risks


def test_what_a_risk_supports():
    risks = (1, 2.9), (1, 3), (10, 30), (10.1, 30), (40, 80), (40.1, 80)
    supported = [str(KIDNEYS.failure_risk.supports(*each))[:5] for each in risks]
    assert supported == ["None", "refer", "refer", "multi", "multi", "prepa"]


@pytest.mark.parametrize(
    ("first", "last", "loss", "days", "concerns"),
    [
        (60, 45, 5, 365, ["progression"]),
        (60, 45.1, 5, 365, ["a"]),
        (88, 62, 5, 365, ["a"]),
        (60, 45, 60, 90, ["a"]),
        (60, 47.9, 5, 365, ["a"]),
        (60, 48, 5, 365, []),
        (60, 54, 5.1, 365, ["rapid"]),
    ],
)
def test_progression(first, last, loss, days, concerns):
    found = KIDNEYS.progression.concerns(first, last, loss, days, KIDNEYS.stages)
    assert [concern.split()[0] for concern in found] == concerns


@pytest.mark.parametrize(
    ("category", "readings"),
    [
        ("normal", "119/79"),
        ("elevated", "120/79 129/79"),
        ("stage 1", "130/70 110/80 139/89"),
        ("stage 2", "140/70 110/90 180/120"),
        ("severe", "181/80 150/121"),
    ],
)
def test_blood_pressure_categories(category, readings):
    assert {TABLES[BLOOD_PRESSURE].category(*map(Decimal, each.split("/"))) for each in readings.split()} == {category}


def test_days_covered_worked_value():
    fills = [Fill(date(2025, month, day), 90, "a") for month, day in ((3, 25), (7, 5), (9, 25))]
    assert days_covered(fills, date(2025, 12, 31)) == (270, 282)


@pytest.mark.parametrize(("second", "end", "covered"), [("a", 31, 20), ("b", 31, 15), ("a", 12, 12)])
def test_an_early_refill_shifts_another_drug_does_not_and_supply_past_the_end_is_dropped(second, end, covered):
    fills = [Fill(date(2025, 1, 1), 10, "a"), Fill(date(2025, 1, 6), 10, second)]
    assert days_covered(fills, date(2025, 1, end)) == (covered, end)


@pytest.mark.parametrize(
    ("values", "direction"),
    [
        ([128, 134, 141, 147, 156], "rising"),
        ([156, 147, 141, 134, 128], "falling"),
        ([128, 150, 122, 147, 140], "no clear trend"),
        ([128, 129, 130, 131, 132], "no clear trend"),
        ([120] * 5, "no clear trend"),
    ],
)
def test_a_trend_must_be_both_steady_and_large(values, direction):
    series = {NOW.date() + timedelta(days=day): value for day, value in enumerate(values)}
    assert TABLES[TRENDS].fit(series, "systolic_pressure").direction == direction
