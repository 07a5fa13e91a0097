"""How one measure has moved over days or years."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from statistics import fmean
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from connectors.contracts import UNITS, Citation, Demographics, LabConnector, Line, WearableConnector
from skills.arithmetic.kidney import KIDNEY
from skills.arithmetic.limits import ANALYTES
from skills.arithmetic.rounding import rounded
from skills.arithmetic.trend import TRENDS, Direction, Fit
from skills.assessment import Assessment
from skills.contract import BadArguments, NotAssessable, Now, skill
from skills.kidneys import EGFR_UNIT, Kidneys
from skills.tables import Tables

EGFR = "egfr"
DAYS_A_YEAR = 365.25


class Question(Struct):
    measure: Annotated[str, Meta(description="egfr, an entry of the table `analytes`, or a wearable metric.")] = EGFR
    days: Annotated[int, Meta(gt=0, le=36500, description="How far back to look.")] = 365
    origin: Literal["record", "wearables"] = "record"


class Trend(Assessment, frozen=True):
    direction: Direction
    change: Decimal
    """Along the fitted line, from the first day to the last."""
    days: int
    concerns: tuple[str, ...]


class Point(NamedTuple):
    day: date
    value: float
    cites: tuple[Citation, ...]


class Series(NamedTuple):
    name: str
    unit: str
    points: list[Point]


@skill()
def analyse_longitudinal_trend(
    labs: LabConnector, wearables: WearableConnector, patient: Demographics, tables: Tables, now: Now, asked: Question
) -> Trend | NotAssessable:
    """Fit a line to one measure's daily means. eGFR is computed from creatinine, never mixed with reported values."""
    since, kidneys = now - timedelta(days=asked.days), Kidneys(labs, patient, tables, now)
    if asked.origin == "wearables":
        return trend_of(_worn(wearables, asked.measure, since), asked.measure, tables)
    if asked.measure != EGFR:
        return trend_of(_recorded(labs, asked.measure, since, tables), asked.measure, tables)
    return egfr_trend(kidneys, since)


def egfr_trend(kidneys: Kidneys, since: datetime) -> Trend | NotAssessable:
    if kidneys.why_not_estimated:
        return NotAssessable(kidneys.why_not_estimated)
    points = [
        Point(_day(each.at, since), egfr, (each.citation,))
        for each in kidneys.labs.measurements(("creatinine",), since)
        if each.at and (egfr := kidneys.egfr(each))
    ]
    return trend_of(Series("eGFR", EGFR_UNIT, points), EGFR, kidneys.tables)


def trend_of(series: Series, measure: str, tables: Tables) -> Trend | NotAssessable:
    table, means = tables[TRENDS], {point.day: point.value for point in _daily_means(series.points)}
    if len(means) < table.fewest_days:
        return NotAssessable(
            f"a trend needs {series.name} on {table.fewest_days} days, and it is usable on {len(means)}"
        )
    fit, (first, *_, last) = table.fit(means, measure), means
    is_egfr = measure in (EGFR, "reported_egfr")
    concerns = _kidney_concerns(list(means.values()), fit, tables) if is_egfr else []
    ends = f"{_number(means[first])} on {first}, {_number(means[last])} on {last}"
    summary = f"{series.name}, {fit.direction} over {len(means)} days measured: {ends} ({series.unit})."
    summary += "".join(f" {concern[0].upper()}{concern[1:]}." for concern in concerns)
    rule = f"least squares, {table.source}" + f"; {tables[KIDNEY].progression.source}" * is_egfr
    change = rounded(fit.change_a_day * fit.days, 2)
    return Trend(summary, rule, daily_lines(series), fit.direction, change, fit.days, tuple(concerns))


def daily_lines(series: Series) -> tuple[Line, ...]:
    return tuple(
        Line(f"{series.name} {_number(day.value)}, {day.day}", day.cites) for day in _daily_means(series.points)
    )


def _kidney_concerns(egfrs: list[float], fit: Fit, tables: Tables) -> list[str]:
    """Scatter is not a loss, and one low value calls for a look but is not yet progression."""
    table, is_falling = tables[KIDNEY], fit.direction == "falling"
    if is_falling:
        return table.progression.concerns(egfrs[0], egfrs[-1], -fit.change_a_day * DAYS_A_YEAR, fit.days, table.stages)
    drop = table.progression.concerns(min(egfrs[:-1]), egfrs[-1], 0, 0, table.stages)
    return [f"the latest value is below all the others: {concern}" for concern in drop]


def _recorded(labs: LabConnector, measure: str, since: datetime, tables: Tables) -> Series:
    if measure not in (analytes := tables[ANALYTES]):
        raise BadArguments(f"the record's measures are: {', '.join([EGFR, *analytes])}")
    exact = (each for each in labs.measurements((measure,), since) if each.is_exact)
    points = [Point(_day(each.at, since), float(each.value or 0), (each.citation,)) for each in exact if each.at]
    return Series(analytes[measure].name, analytes[measure].unit or "a ratio", points)


def _worn(wearables: WearableConnector, measure: str, since: datetime) -> Series:
    metric = next((metric for metric in UNITS if metric == measure), None)
    if metric is None:
        raise BadArguments(f"the wearables' measures are: {', '.join(UNITS)}")
    days = (
        (each, float(each.mean if each.total is None else each.total)) for each in wearables.daily(metric, since.date())
    )
    points = [Point(each.day, value, each.citations) for each, value in days]
    return Series(metric.replace("_", " "), UNITS[metric], points)


def _daily_means(points: list[Point]) -> list[Point]:
    by_day = defaultdict(list)
    for point in points:
        by_day[point.day].append(point)
    return [
        Point(day, fmean(each.value for each in own), tuple(cite for each in own for cite in each.cites))
        for day, own in sorted(by_day.items())
    ]


def _day(moment: datetime, in_zone_of: datetime) -> date:
    return moment.astimezone(in_zone_of.tzinfo).date()


def _number(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 1000 else f"{value:.0f}"
