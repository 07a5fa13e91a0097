"""Whether a fact falls in the time that a question asks about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Literal

from fhir_mapping.times import sortable
from gateway.memory.questions.periods import Period
from gateway.memory.questions.searching import Item
from gateway.memory.questions.subjects import Subject

Moment = Literal["start", "end", "span"]


@dataclass(frozen=True)
class Anchor:
    """An event in the chart, or several, that a question measures time by."""

    relation: str
    events: Sequence[Item]
    reach: timedelta | None = None

    @property
    def period(self) -> Period:
        """Days that hold all that this anchor admits."""
        first, last = self.events[0], self.events[-1]
        start = date.fromisoformat(first.at[:10])
        if self.relation == "during" and last.document != "medications":
            return Period(start, date.fromisoformat(max(last.at, sortable(last.fact.end))[:10]))
        return {"before": Period(last=start), "around": Period()}.get(self.relation, Period(start))

    def admits(self, item: Item) -> bool:
        start = self.events[0].at
        if self.reach and abs(datetime.fromisoformat(item.at) - datetime.fromisoformat(start)) > self.reach:
            return False
        if self.relation == "during":
            return self._is_during(item)
        return {"before": item.at < start, "since": item.at >= start, "around": True}[self.relation]

    def _is_during(self, item: Item) -> bool:
        """An encounter lasts from its start to its end, a drug from its first order, and anything else a day."""
        first, last = self.events[0], self.events[-1]
        if first.document == "medications":
            return first.at <= item.at and (any(not each.fact.has_ended for each in self.events) or item.at <= last.at)
        return any(
            event.at <= item.at <= sortable(event.fact.end)
            if event.document == "encounters" and event.fact.end and item.fact.time[:10] != event.fact.time[:10]
            else item.fact.time[:10] == event.fact.time[:10]
            for event in self.events
        )


@dataclass(frozen=True)
class Timing:
    periods: Sequence[Period] = ()
    """Any one will do."""
    anchors: Sequence[Anchor] = ()
    moment: Moment = "start"
    """What must lie in the period: a fact's `start`, its `end`, or any of its `span`."""

    @property
    def to_read(self) -> list[Period]:
        """Manifests give only the dates on which things began."""
        if self.moment != "start":
            return [Period(last=period.last) for period in self.periods]
        return list(self.periods) or [anchor.period for anchor in self.anchors[:1]]

    def by_period(self) -> list[Timing]:
        """So that "the latest in 2019 and 2021" is the latest of each."""
        return [replace(self, periods=[period]) for period in self.periods] or [self]

    def admits(self, item: Item) -> bool:
        if not (self.periods or self.anchors):
            return True
        start, end = item.fact.time, item.fact.end or (item.fact.time if item.fact.has_ended else "9999")
        first, last = {"start": (start, start), "end": (end, end), "span": (start, end)}[self.moment]
        is_in_period = not self.periods or any(period.overlaps(first, last) for period in self.periods)
        return bool(item.at) and is_in_period and all(anchor.admits(item) for anchor in self.anchors)


def timing_of(subject: Subject, anchors: Sequence[Anchor]) -> Timing:
    return Timing(_joined(subject.clause.periods), anchors, _moment(subject))


def _moment(subject: Subject) -> Moment:
    clause, is_drug = subject.clause, subject.document == "medications"
    if not clause.periods or subject.document not in ("problems", "medications", "care"):
        return "start"
    if "ended" in clause.intents:
        return "start" if is_drug else "end"  # An order seldom says when it was stopped.
    is_taking = is_drug and clause.says("taking take took on") and "first" not in clause.intents
    return "span" if is_taking or "current" in clause.intents else "start"


def _joined(periods: Sequence[Period]) -> list[Period]:
    """There is one period in "after 2018 and before 2021", and two in "in 2018 and 2021"."""
    if periods and (first := max(each.first for each in periods)) <= (last := min(each.last for each in periods)):
        return [Period(first, last)]
    return list(periods)
