"""The patient agent's daily summaries, from which the clinician agent judges progress."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from statistics import fmean
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from connectors.contracts import (
    UNITS,
    DailyFigures,
    Demographics,
    LabConnector,
    Line,
    WearableConnector,
    heading,
    paragraph,
)
from skills.alerts.early_warning import VITAL_SIGNS
from skills.arithmetic.rounding import rounded
from skills.assessment import section
from skills.contract import Agent, Chart, NotAssessable, Now, Writing, skill
from skills.entries import DayFigures, Figure
from skills.sections import latest_lines, symptom_line
from skills.tables import Tables
from skills.team.follow_up import FOLLOW_UP
from skills.vitals import score_news2


class Day(Struct):
    days_ago: Annotated[int, Meta(ge=0, le=366, description="0 is today so far.")] = 0


@skill(writes=("monitoring",))
def monitor_vitals(
    wearables: WearableConnector,
    labs: LabConnector,
    patient: Demographics,
    chart: Chart,
    tables: Tables,
    now: Now,
    which: Day,
) -> NotAssessable | None:
    """Write one day's summary of wearable readings, bedside vital signs and reported symptoms."""
    day = now.date() - timedelta(days=which.days_ago)
    days = _Days(wearables, labs, now, since=day)
    if not (summary := days.summary(day)):
        return NotAssessable(f"nothing was measured or reported on {day}")
    if days.bedside and not which.days_ago:
        score = section("Early warning score", score_news2.function(labs, patient, tables, now))
        summary = replace(summary, lines=(*summary.lines, *score))
    chart.append(summary)
    return None


@skill(reads=("monitoring", "schedules"), writes=("monitoring",))
def keep_daily_summaries(
    wearables: WearableConnector,
    labs: LabConnector,
    patient: Demographics,
    chart: Chart,
    agent: Agent,
    tables: Tables,
    now: Now,
) -> None:
    """Summarise each recent day that lacks an up-to-date summary, and today so far if monitoring has been quickened."""
    if patient.is_deceased:
        return
    is_quickened = chart.open_page("schedules", agent.role) is not None
    dates = [now.date() - timedelta(days=ago) for ago in range(tables[FOLLOW_UP].days, 0 - is_quickened, -1)]
    days, yesterday = _Days(wearables, labs, now, since=dates[0]), now.date() - timedelta(days=1)
    for day in dates:
        summary = days.summary(day) or (_empty_day(day) if day == yesterday else None)
        if summary and chart.past_pages("monitoring", summary.key)[:1] != [summary]:
            chart.append(summary)


def _empty_day(day: date) -> Writing:
    lines = (paragraph("No reading or symptom was recorded, so how the patient was is not known."),)
    return Writing("monitoring", f"Daily summary, {day}: no data", lines, key=str(day))


class _Days:
    def __init__(self, wearables: WearableConnector, labs: LabConnector, now: datetime, since: date) -> None:
        start = datetime.combine(since, time(), now.tzinfo)
        self.bedside = labs.measurements((*VITAL_SIGNS, "weight"), start)
        self._now = now
        self._symptoms = wearables.symptoms(start)
        self._worn = {(each.day, metric): each for metric in UNITS for each in wearables.daily(metric, since)}

    def summary(self, day: date) -> Writing | None:
        worn = {metric: figures for (on, metric), figures in self._worn.items() if on == day}
        parts = {
            "Own devices": [_device_line(metric, UNITS[metric], figures) for metric, figures in worn.items()],
            "Latest at the bedside": latest_lines([each for each in self.bedside if self._is_on(day, each.at)]),
            "Reported symptoms": [symptom_line(e, self._now) for e in self._symptoms if self._is_on(day, e.at)],
        }
        if not any(parts.values()):
            return None
        lines = (
            line for title, part in parts.items() for line in (heading(title), *(part or [Line("None recorded.")]))
        )
        # A device's mean stands for the day; one from the bedside only where there is no other.
        figures = {each.metric: each for each in self._bedside_figures(day)}
        figures |= {metric: Figure(metric, float(each.mean), each.citations) for metric, each in worn.items()}
        entry = DayFigures(day, tuple(figures.values()))
        return Writing("monitoring", f"Daily summary, {day}", tuple(lines), key=str(day), entry=entry)

    def _bedside_figures(self, day: date) -> Iterator[Figure]:
        exact = [each for each in self.bedside if each.is_exact and self._is_on(day, each.at)]
        for metric in UNITS:
            if own := [each for each in exact if each.analyte == metric]:
                yield Figure(metric, fmean(float(each.value or 0) for each in own), tuple(e.citation for e in own[:5]))

    def _is_on(self, day: date, moment: datetime | None) -> bool:
        return moment is not None and moment.astimezone(self._now.tzinfo).date() == day


def _device_line(metric: str, unit: str, figures: DailyFigures) -> Line:
    low, middle, high = (f"{float(rounded(each, 1)):g}" for each in (figures.low, figures.mean, figures.high))
    if figures.total is not None:
        text = f"{rounded(figures.total)} {unit.strip('{}')} in all"
    else:
        text = f"{middle} {unit}" + f", the mean of {figures.count} from {low} to {high}" * (figures.count > 1)
    return Line(f"{metric.replace('_', ' ').capitalize()}: {text}", figures.citations)
