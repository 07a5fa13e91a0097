"""The wearable connector, on the worker's side."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice

from connectors.contracts.wearables import DailyFigures, Metric, Reading, Symptom
from fhir_mapping.exact_json import decode
from fhir_mapping.placement import REPORTED, WEARABLES
from fhir_mapping.times import stamp
from fhir_mapping.wearables.reports import SYMPTOMS, symptom_in
from fhir_mapping.wearables.samples import moment_of
from gateway.agents.services.service import Service
from gateway.memory.wearable_days import Day, days_since
from gateway.store.tables import Version
from gateway.store.versions import citation_of

MAX_READINGS = 20_000


class StoredWearables(Service):
    def readings(self, metric: Metric, since: datetime) -> list[Reading]:
        with self._read(WEARABLES, page=metric) as chart:
            # The chart's days are local, and `since` may be in any zone.
            days = days_since(chart, metric, max(since.date(), date(1970, 1, 1)) - timedelta(days=2))
            recent = (reading for day in days for reading in _newest_first(day) if reading.at >= since)
            return sorted(islice(recent, MAX_READINGS), key=_order)

    def daily(self, metric: Metric, since: date) -> list[DailyFigures]:
        with self._read(WEARABLES, page=metric) as chart:
            return list(filter(None, map(Day.figures, days_since(chart, metric, since))))[::-1]

    def symptoms(self, since: datetime) -> list[Symptom]:
        with self._read(REPORTED, page=SYMPTOMS) as chart:
            versions = chart.versions(Version.at >= stamp(since), document=REPORTED, section=SYMPTOMS)
        reports = ((citation_of(version), symptom_in(decode(version.content))) for version in reversed(versions))
        return [Symptom(citation, report.at, report.text, report.severity) for citation, report in reports]


def _newest_first(day: Day) -> Iterator[Reading]:
    readings = (
        Reading(citation, moment_of(sample.start), sample.value, stretch.device, is_poor_signal)
        for stretch, citation in day.stretches.items()
        for sample, is_poor_signal in stretch.samples().items()
    )
    yield from sorted(readings, key=_order, reverse=True)


def _order(reading: Reading) -> tuple[datetime, str, Decimal]:
    return reading.at, reading.device, reading.value
