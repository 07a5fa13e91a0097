"""The stretches of time that a question can name. Each function draws one for a chart, if the chart allows."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random

from benchmarks.retrieval.charts import Fact
from benchmarks.retrieval.subjects import Readings

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Period:
    """`first` and `last` are certainly inside. The `margin` beyond either end may be."""

    first: date = date.min
    last: date = date.max
    margin: timedelta = timedelta()
    slots: dict[str, object] = field(default_factory=dict)
    anchors: tuple[Fact, ...] = ()

    def holds(self, fact: Fact) -> bool:
        return not fact.days or (self.first <= fact.days[0] and fact.days[1] <= self.last)

    def may_hold(self, fact: Fact) -> bool:
        return not fact.days or max(self.first - fact.days[1], fact.days[0] - self.last) <= self.margin


def calendar_periods(day: date, today: date, random: Random) -> dict[str, Period]:
    """Periods around `day`, by the name of their wording."""
    year, month, later = date(day.year, 1, 1), day.replace(day=1), day.year + random.randint(1, 3)
    slots: dict[str, object] = {
        "date": day,
        "year": day.year,
        "month": f"{day:%B}",
        "day": day.day,
        "later_year": later,
    }
    periods = {
        "on_day": Period(day, day, slots=slots),
        "in_month": Period(month, (month + 31 * DAY).replace(day=1) - DAY, slots=slots),
        "in_year": Period(year, date(day.year, 12, 31), slots=slots),
        "since_month": Period(first=month, slots=slots),
        "since_year": Period(first=year, slots=slots),
        "before_year": Period(last=year - DAY, slots=slots),
        "past_years": _past_years(today, random.randint(2, 5)),
    }
    if later <= today.year:
        periods["between_years"] = Period(year, date(later, 12, 31), slots=slots)
    if day.month != today.month and timedelta() < today - month < 365 * DAY:
        periods["since_recent_month"] = Period(first=month, slots=slots)
    return periods


def _past_years(today: date, years: int) -> Period:
    return Period(first=today - (365.25 * years - 2) * DAY, margin=4 * DAY, slots={"years": years})


def before(event: Readings, name: str) -> Period | None:
    """The day of the event itself could count as either side of it."""
    if not (days := _agreed_days(event)):
        return None
    return Period(last=days[0] - DAY, margin=DAY, slots={"event": name}, anchors=tuple(event.wide))


def since(event: Readings, name: str) -> Period | None:
    """What happened during a stay could count as after the admission, or not."""
    if not (days := _agreed_days(event)):
        return None
    return Period(first=days[1] + DAY, margin=days[1] + DAY - days[0], slots={"event": name}, anchors=tuple(event.wide))


def _agreed_days(event: Readings) -> tuple[date, date] | None:
    spans = {fact.days for fact in (*event.narrow, *event.wide)}
    return spans.pop() if event.narrow and len(spans) == 1 else None
