"""The clinician agent reads the daily summaries, and asks for a visit when they worsen."""

from datetime import datetime, timedelta
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from msgspec import Struct

from connectors.contracts import UNITS, Demographics, LabConnector, Line, Metric, heading, paragraph
from skills.arithmetic.limits import ADULT_YEARS
from skills.circumstances import circumstances_of
from skills.contract import Chart, Now, Priority, Writing, most_urgent, skill
from skills.entries import DayFigures, VisitRequest
from skills.sections import current_section
from skills.tables import Table, Tables
from skills.team.pages import decided_since
from skills.trends import Point, Series, Trend, daily_lines, trend_of


class Watch(Struct, frozen=True, forbid_unknown_fields=True):
    metric: Metric
    about: str
    direction: Literal["rising", "falling"]
    change: float
    beyond: float | None = None
    staying: float | None = None
    urgent: float | None = None
    urgent_days: int = 2
    urgent_in_pregnancy: float | None = None

    def has_reached(self, value: float, limit: float) -> bool:
        return value >= limit if self.direction == "rising" else value <= limit


class FollowUpRules(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    days: int
    fewest_days: int
    visit_within_days: dict[Priority, int]
    quiet_days: dict[Priority, int]
    watches: dict[str, Watch]


FOLLOW_UP = Table("follow_up", FollowUpRules)

_STAYING_DAYS = 3


class _Concern(NamedTuple):
    about: str
    priority: Priority
    text: str
    series: Series


@skill(reads=("monitoring", "plans", "problems", "medications"), writes=("drafts", "plans"))
def review_monitoring(chart: Chart, labs: LabConnector, patient: Demographics, tables: Tables, now: Now) -> None:
    """Read the week's daily summaries. If an adult's are worsening, draft a follow-up note and request a visit."""
    if patient.is_deceased or patient.is_under(ADULT_YEARS):
        return
    rules = tables[FOLLOW_UP]
    days = (str(now.date() - timedelta(days=ago)) for ago in range(rules.days, -1, -1))
    summaries = [page for day in days for page in chart.past_pages("monitoring", day)[:1]]
    is_pregnant = circumstances_of(labs, tables, now).is_pregnant
    found = (_concern(each, _series(each.metric, summaries), is_pregnant, tables) for each in rules.watches.values())
    for about, some in groupby(sorted(filter(None, found), key=lambda each: each.about), lambda each: each.about):
        concerns = list(some)
        priority = most_urgent(*(each.priority for each in concerns))
        if not _is_in_hand(chart, f"visit: {about}", priority, concerns, rules, now):
            request = _request(about, priority, concerns, rules, now)
            chart.append(_note(chart, about, request, concerns, summaries))
            chart.append(request)


def _series(metric: Metric, summaries: list[Writing]) -> Series:
    days = (page.entry for page in summaries if isinstance(page.entry, DayFigures))
    points = [Point(day.day, each.mean, each.cites) for day in days for each in day.figures if each.metric == metric]
    return Series(metric.replace("_", " ").capitalize(), UNITS[metric].replace("mm[Hg]", "mmHg"), points)


def _concern(watch: Watch, series: Series, is_pregnant: bool, tables: Tables) -> _Concern | None:
    urgent = (watch.urgent_in_pregnancy if is_pregnant else None) or watch.urgent
    if text := _staying(watch, series, urgent, watch.urgent_days):
        return _Concern(watch.about, "urgent", text, series)
    text = _worsening(watch, series, tables) or _staying(watch, series, watch.staying, _STAYING_DAYS)
    return _Concern(watch.about, "routine", text, series) if text else None


def _staying(watch: Watch, series: Series, limit: float | None, days: int) -> str:
    latest = series.points[-days:]
    if limit is None or len(latest) < days or not all(watch.has_reached(each.value, limit) for each in latest):
        return ""
    side, dates = "above" if watch.direction == "rising" else "below", ", ".join(str(each.day) for each in latest)
    return f"{series.name} was at or {side} {limit:g} {series.unit} on {dates}."


def _worsening(watch: Watch, series: Series, tables: Tables) -> str:
    trend = trend_of(series, watch.metric, tables)
    if not isinstance(trend, Trend) or len(series.points) < tables[FOLLOW_UP].fewest_days:
        return ""
    is_far_enough = watch.beyond is None or watch.has_reached(series.points[-1].value, watch.beyond)
    return (
        trend.summary
        if trend.direction == watch.direction and abs(trend.change) >= watch.change and is_far_enough
        else ""
    )


def _is_in_hand(
    chart: Chart, key: str, priority: Priority, concerns: list[_Concern], rules: FollowUpRules, now: datetime
) -> bool:
    """A request that is as urgent is running, or was lately resolved, or has already been made on these readings."""
    waiting, latest = (
        chart.open_page("plans", key),
        {cite for each in concerns for cite in each.series.points[-1].cites},
    )
    earlier = [*filter(None, [waiting]), *decided_since(chart, "plans", key, now - timedelta(days=rules.days))]
    requests = [each for each in earlier if latest <= {cite for line in each.lines for cite in line.cites}]
    requests += [waiting] if waiting and waiting.expires and now < waiting.expires else []
    requests += decided_since(chart, "plans", key, now - timedelta(days=rules.quiet_days[priority]))
    return any(most_urgent(each.priority, priority) == each.priority for each in requests)


def _request(about: str, priority: Priority, concerns: list[_Concern], rules: FollowUpRules, now: datetime) -> Writing:
    by = now + timedelta(days=rules.visit_within_days[priority])
    cited = (Line(each.text, each.series.points[-1].cites) for each in concerns)
    return Writing(
        *("plans", f"Visit requested by {by.date()}: {about}", tuple(cited), priority, f"visit: {about}"),
        expires=by + timedelta(days=rules.quiet_days[priority]),
        entry=VisitRequest(about, by.date()),
    )


def _note(chart: Chart, about: str, request: Writing, concerns: list[_Concern], summaries: list[Writing]) -> Writing:
    symptoms = (takewhile(lambda line: line.style != "heading", _after_symptoms(page)) for page in summaries)
    reported = [line for lines in symptoms for line in lines if line.cites]
    lines = (
        *request.lines,
        heading("Daily means"),
        *(line for each in concerns for line in daily_lines(each.series)),
        heading("Reported symptoms"),
        *(reported or [Line("None was reported, which does not show that there are none.")]),
        *current_section(chart, "problems"),
        *current_section(chart, "medications"),
        heading("For the clinician"),
        paragraph(f"{request.title.partition(':')[0]}. This note places no order and changes no treatment."),
    )
    return Writing("drafts", f"Follow-up: {about}", lines, request.priority, f"follow-up: {about}")


def _after_symptoms(summary: Writing) -> tuple[Line, ...]:
    start = heading("Reported symptoms")
    return summary.lines[summary.lines.index(start) + 1 :] if start in summary.lines else ()
