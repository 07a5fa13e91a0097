"""Commits measurements as daily Observations, adding only what the chart does not hold."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import date, timedelta
from functools import partial
from itertools import batched, count
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlmodel import col, select

from fhir_mapping.exact_json import decode
from fhir_mapping.placement import PATIENT_SOURCE, WEARABLES
from fhir_mapping.times import sortable
from fhir_mapping.wearables.metrics import Metric
from fhir_mapping.wearables.samples import UNNAMED_DEVICE, Item, Measurement, NotCharted, Setting, day_of, moment_of
from fhir_mapping.wearables.stretches import Marked, Stretch
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.records import PatientRecord
from gateway.store.store import Store
from gateway.store.tables import Record, Version
from gateway.store.transaction import Transaction
from gateway.sync.charting import Tally
from gateway.sync.wearables.own_record import OwnRecord, resource_id

FULL_STRETCH = 120
"""A stretch of this many samples takes no more, so a device that posts each minute never rewrites its whole day."""
_DAYS_AT_ONCE = 200
_TYPES_NAMED = 200

DeviceDay = tuple[Metric, str, date]


class ReadingIntake:
    def __init__(self, store: Store, principal: Principal, patient: Record, is_live: bool) -> None:
        self.not_charted: Counter[str] = Counter()
        self._store = store
        self._patient = patient
        self._zone = ZoneInfo(store.settings.time_zone)
        self._open = partial(OwnRecord, principal=principal, hospital_record=patient.id, is_live=is_live)

    def setting(self) -> Setting:
        return Setting(self._store.clock(), self._zone, self._zone, self._patient.birth_date)

    def take(self, items: Iterable[Item]) -> Tally:
        """Each commit is short, so that an export never holds up a feed."""
        tally, measurements = Tally(), []
        for item in items:
            if isinstance(item, Measurement):
                measurements.append(item)
            elif isinstance(item, NotCharted):
                self._count(one_line(item.type)[:100])
            else:
                tally.refuse(item)
        days = batched(self._by_day(measurements).items(), _DAYS_AT_ONCE)
        tally.changed = sum(self._store.write(partial(self._chart, dict(some))) for some in days)
        tally.unchanged = len(measurements) - tally.changed
        return tally

    def _count(self, type: str) -> None:
        has_room = type in self.not_charted or len(self.not_charted) < _TYPES_NAMED
        self.not_charted[type if has_room else "other types"] += 1

    def _by_day(self, measurements: Iterable[Measurement]) -> dict[DeviceDay, Marked]:
        days = defaultdict[DeviceDay, Marked](dict)
        for metric, device, sample, is_poor in measurements:
            samples = days[metric, one_line(device)[:100] or UNNAMED_DEVICE, day_of(metric, sample, self._zone)]
            samples[sample] = is_poor or samples.get(sample, False)
        return days

    def _chart(self, days: dict[DeviceDay, Marked], transaction: Transaction) -> int:
        own = self._open(transaction, document=WEARABLES)
        stretches, changed, newest = _Stretches(own, days), 0, []
        for key, arriving in days.items():
            new, doubted = stretches.sift(key, arriving)
            if new:
                stretches.append(key, new)
                newest.append(moment_of(max(new).start))
            changed += len(new) + doubted
        own.write(newest)
        return changed


class _Held(NamedTuple):
    id: str
    record: PatientRecord
    stretch: Stretch


class _Stretches:
    """The chart's stretches on and around some days, as one transaction sees them."""

    def __init__(self, own: OwnRecord, days: Collection[DeviceDay]) -> None:
        self._own = own
        self._held = defaultdict[DeviceDay, dict[str, _Held]](dict)
        for metric in {metric for metric, _, _ in days}:
            self._load(metric, {near for each, _, day in days if each == metric for near in _around(day)})
        own.charting.versions.load([self._id(key, 1) for key in days])

    def sift(self, key: DeviceDay, arriving: Marked) -> tuple[Marked, int]:
        """The samples that are new, and how many that were held have now been marked as poor."""
        new, doubted = dict(arriving), 0
        for id, record, stretch in self._overlapping(key, min(arriving).start, max(arriving).start):
            held = stretch.samples()
            marks = {sample: True for sample, is_poor in held.items() if new.pop(sample, False) and not is_poor}
            if marks and record.source == PATIENT_SOURCE:
                self._save(id, record, (key[0], key[1], stretch.day), held | marks)
                doubted += len(marks)
        return new, doubted

    def append(self, key: DeviceDay, samples: Marked) -> None:
        held, ids = self._held[key], (self._id(key, number) for number in count(1))
        id = next(id for id in ids if id not in held or held[id].stretch.size < FULL_STRETCH)
        self._save(id, self._own.record, key, held[id].stretch.samples() | samples if id in held else samples)

    def _id(self, key: DeviceDay, number: int) -> str:
        return resource_id(self._own.record, *key, number)

    def _load(self, metric: Metric, days: set[date]) -> None:
        records, times = {record.id: record for record in self._own.chart}, [sortable(str(day)) for day in days]
        query = select(Version).filter_by(current=True, document=WEARABLES, section=metric)
        query = query.where(col(Version.record).in_(records), col(Version.at).in_(times))
        for version in self._own.charting.transaction.session.exec(query):
            self._hold(metric, _Held(version.id, records[version.record], Stretch.read(decode(version.content))))

    def _overlapping(self, key: DeviceDay, first: int, last: int) -> list[_Held]:
        metric, device, day = key
        near = (held for each in _around(day) for held in self._held[metric, device, each].values())
        return [held for held in near if held.stretch.first <= last and first <= held.stretch.last]

    def _save(self, id: str, record: PatientRecord, key: DeviceDay, samples: Marked) -> None:
        metric, device, day = key
        stretch = Stretch.of(device, day, samples)
        self._own.add(stretch.observation(id, metric, self._own.subject_of(record)), record)
        self._hold(metric, _Held(id, record, stretch))

    def _hold(self, metric: Metric, held: _Held) -> None:
        self._held[metric, held.stretch.device, held.stretch.day][held.id] = held


def _around(day: date) -> list[date]:
    """A sample may have been filed a day off, if the site's time zone has changed since."""
    return [day + timedelta(days=shift) for shift in (-1, 0, 1)]
