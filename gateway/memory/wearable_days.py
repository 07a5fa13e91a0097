"""A chart's wearable readings, day by day."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from connectors.contracts.wearables import DailyFigures
from fhir_mapping.exact_json import decode
from fhir_mapping.pages.model import Citation
from fhir_mapping.placement import WEARABLES
from fhir_mapping.times import sortable
from fhir_mapping.wearables.days import statistics_of, total_of
from fhir_mapping.wearables.metrics import METRICS, Metric
from fhir_mapping.wearables.stretches import Stretch
from gateway.store.charts import Between, ChartReader, Group
from gateway.store.tables import Version
from gateway.store.versions import citation_of


@dataclass(frozen=True)
class Day:
    metric: Metric
    date: date
    stretches: dict[Stretch, Citation]
    """Equal stretches, as when one export was loaded into two charts that were then merged, are here once."""

    def figures(self) -> DailyFigures | None:
        """None if no reading had a good signal."""
        if not (good := statistics_of(self.stretches)):
            return None
        total = total_of(self.stretches) if METRICS[self.metric].adds_up else None
        return DailyFigures(tuple(self.stretches.values()), self.date, good.size, good.low, good.mean, good.high, total)


def months(chart: ChartReader, metric: Metric, since: date = date.min) -> list[Group]:
    """Newest first. The size of each is its number of days with readings."""
    conditions = Version.section == metric, Version.at >= sortable(since.isoformat())
    by_month = groupby(sorted(set(chart.times(WEARABLES, *conditions)), reverse=True), lambda day: day[:7])
    return [Group(name, len(days := list(some)), days[-1], days[0]) for name, some in by_month]


def days_between(chart: ChartReader, metric: Metric, first: str, last: str) -> list[Day]:
    """Newest first."""
    found = defaultdict[date, dict[Stretch, Citation]](dict)
    for version in chart.versions(document=WEARABLES, section=metric, at=Between(first, last)):
        stretch = Stretch.read(decode(version.content))
        found[stretch.day][stretch] = citation_of(version)
    return [Day(metric, day, stretches) for day, stretches in found.items()]


def days_since(chart: ChartReader, metric: Metric, since: date) -> Iterator[Day]:
    """Newest first, and read a month at a time."""
    for month in months(chart, metric, since):
        yield from days_between(chart, metric, month.first, month.last)
