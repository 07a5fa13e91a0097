"""Vital signs, from the bedside and from the patient's own devices."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from statistics import mean

from connectors.contracts import Demographics, LabConnector, Line, Measurement
from skills.alerts.early_warning import VITAL_SIGNS, score_of, why_not_scored
from skills.alerts.policy import ALERTING
from skills.arithmetic.blood_pressure import BLOOD_PRESSURE
from skills.arithmetic.limits import ADULT_YEARS
from skills.arithmetic.news2 import NEWS2
from skills.arithmetic.rounding import rounded
from skills.assessment import Assessment
from skills.circumstances import circumstances_of
from skills.contract import NotAssessable, Now, skill
from skills.tables import Tables


class EarlyWarning(Assessment, frozen=True):
    score: int
    is_lower_bound: bool


class PressureCategory(Assessment, frozen=True):
    category: str
    systolic: Decimal
    diastolic: Decimal


@skill()
def score_news2(labs: LabConnector, patient: Demographics, tables: Tables, now: Now) -> EarlyWarning | NotAssessable:
    """Score NEWS2 from the last four hours' bedside vital signs. An incomplete set gives a lower bound."""
    table, policy = tables[NEWS2], tables[ALERTING]
    circumstances = circumstances_of(labs, tables, now)
    if reason := why_not_scored(patient, circumstances, tables):
        return NotAssessable(reason)
    vitals = labs.measurements(VITAL_SIGNS, policy.vitals_fresh_since(now))
    score = score_of(vitals, circumstances.is_on_scale_2, tables, now)
    if not score.points:
        return NotAssessable(f"no usable vital sign in the last {policy.fresh_vital_hours:g} hours")
    response = table.response(list(score.points.values()))
    advice = "complete the observations" if score.is_lower_bound and not score.total else response
    summary = f"{score.title}: {advice}.{score.caveats}"
    return EarlyWarning(summary, table.source, score.lines, score.total, score.is_lower_bound)


@skill()
def classify_blood_pressure(
    labs: LabConnector, patient: Demographics, tables: Tables, now: Now
) -> PressureCategory | NotAssessable:
    """Give the ACC/AHA category of an adult's mean blood pressure on the latest days that it was measured."""
    table = tables[BLOOD_PRESSURE]
    if patient.is_under(ADULT_YEARS) or circumstances_of(labs, tables, now).is_pregnant:
        return NotAssessable("the categories are for adults who are not pregnant")
    measured = labs.measurements(("systolic_pressure", "diastolic_pressure"), now - timedelta(days=table.lookback_days))
    days = list(_pressures_by_day(measured, now).values())[: table.latest_days]
    if len(days) < table.fewest_days:
        return NotAssessable(f"it needs readings on {table.fewest_days} days in the last {table.lookback_days}")
    pairs = [pair for day in days for pair in day]
    systolic, diastolic = (
        rounded(mean(each.value or Decimal(0) for each in side)) for side in zip(*pairs, strict=True)
    )
    category = table.category(systolic, diastolic)
    summary = f"Mean {systolic}/{diastolic} mmHg, of {len(pairs)} readings on {len(days)} days: {category}."
    if category != "severe" and table.category(*(each.value or Decimal(0) for each in pairs[0])) == "severe":
        summary += " The latest reading is severe."
    inputs = tuple(_pressure_line(*pair, now) for pair in pairs)
    return PressureCategory(summary, table.source, inputs, category, systolic, diastolic)


def _pressures_by_day(measured: list[Measurement], now: datetime) -> dict[date, list[tuple[Measurement, Measurement]]]:
    exact = [each for each in measured if each.is_exact]
    diastolics = {each.at: each for each in exact if each.analyte == "diastolic_pressure"}
    of_panel = {each.citation: each for each in exact if each.analyte == "diastolic_pressure"}
    days: dict[date, list[tuple[Measurement, Measurement]]] = {}
    for each in exact:
        diastolic = of_panel.get(each.citation) or diastolics.get(each.at)
        if each.analyte == "systolic_pressure" and each.at and diastolic:
            days.setdefault(each.at.astimezone(now.tzinfo).date(), []).append((each, diastolic))
    return days


def _pressure_line(systolic: Measurement, diastolic: Measurement, now: datetime) -> Line:
    reading = "/".join(str(rounded(each.value or 0)) for each in (systolic, diastolic))
    cites = tuple(dict.fromkeys([systolic.citation, diastolic.citation]))
    return Line(f"{reading} mmHg, {(systolic.at or now).astimezone(now.tzinfo):%Y-%m-%d}", cites)
