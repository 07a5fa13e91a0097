"""Whether a fact falls in the time that a question asks about."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from fhir_mapping.times import sortable
from gateway.memory.questions.periods import Period
from gateway.memory.questions.searching import Item, day_of


@dataclass(frozen=True)
class Anchor:
    """An event in the chart, or several, that a question measures time by."""

    relation: str
    events: Sequence[Item]

    @property
    def period(self) -> Period:
        """Days that hold all that this anchor admits."""
        first, last = day_of(self.events[0].fact.time), day_of(self.events[-1].fact.time)
        if self.relation == "before":
            return Period(last=first + timedelta(days=1))
        is_bounded = self.relation == "during" and self.events[-1].document != "medications"
        end = day_of(self.events[-1].fact.end) if self.events[-1].fact.end else last
        return Period() if self.relation == "around" else Period(first, end if is_bounded else date.max)

    def admits(self, item: Item) -> bool:
        start = self.events[0].at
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
    periods: Sequence[Period]
    """Any one will do."""
    anchors: Sequence[Anchor]
    moment: str = "start"
    """What must lie in the period: a fact's `start`, its `end`, or any of its `span`."""

    @property
    def to_read(self) -> list[Period]:
        """Manifests give only the dates on which things began."""
        if self.moment != "start":
            return [Period(last=period.last) for period in self.periods]
        return list(self.periods) or [anchor.period for anchor in self.anchors[:1]]

    def admits(self, item: Item) -> bool:
        if not (self.periods or self.anchors):
            return True
        start, end = item.fact.time, item.fact.end or (item.fact.time if item.fact.has_ended else "9999")
        first, last = {"start": (start, start), "end": (end, end), "span": (start, end)}[self.moment]
        is_in_period = not self.periods or any(period.overlaps(first, last) for period in self.periods)
        return bool(item.at) and is_in_period and all(anchor.admits(item) for anchor in self.anchors)


def joined(periods: Sequence[Period]) -> list[Period]:
    """ "After 2018 and before 2021" is one period; "in 2018 and 2021" are two."""
    first, last = (
        max((each.first for each in periods), default=date.max),
        min((each.last for each in periods), default=date.min),
    )
    return [Period(first, last)] if first <= last else list(periods)
