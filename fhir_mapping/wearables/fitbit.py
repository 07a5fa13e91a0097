"""A Fitbit Takeout. Only a file's name says what it holds, and no time names its zone."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.csv_tables import Row, Table
from fhir_mapping.wearables.json_records import read_each, records_in
from fhir_mapping.wearables.metrics import BadReading, Metric
from fhir_mapping.wearables.samples import Item, NotCharted, Setting, Span
from fhir_mapping.wearables.spellings import plain_number

_DEVICE = "Fitbit"
_MINUTE = timedelta(minutes=1)
_DATE_IN_NAME = re.compile(r"[-_ ]+\d{4}-\d\d.*|\.\w+$")
_TIME = re.compile(r"(\d\d)/(\d\d)/(\d\d) (\d\d:\d\d:\d\d)")


def kind_of_file(name: str) -> str:
    """`heart_rate` for `heart_rate-2024-01-31.json`."""
    return _DATE_IN_NAME.sub("", name).casefold()


class _Pulse(Struct):
    bpm: float
    confidence: int | None = None


class _HeartRate(Struct, rename="camel"):
    date_time: str
    value: _Pulse

    def items(self, setting: Setting) -> list[Item]:
        at = _utc(self.date_time)
        return [setting.measure("heart_rate", str(self.value.bpm), "", (at, at), _DEVICE, self.value.confidence == 0)]


class _Steps(Struct, rename="camel"):
    date_time: str
    value: int

    def items(self, setting: Setting) -> list[Item]:
        at = _utc(self.date_time)
        return [setting.measure("steps", str(self.value), "", (at, at + _MINUTE), _DEVICE)]


class _Estimate(Struct):
    value: float


class _RestingRate(Struct, rename="camel"):
    date_time: str
    value: _Estimate

    def items(self, setting: Setting) -> list[Item]:
        if not self.value.value:
            return [NotCharted("resting_heart_rate (days without one)")]
        day = setting.whole_day(_local(self.date_time).date())
        return [setting.measure("resting_heart_rate", str(round(self.value.value, 2)), "", day, _DEVICE)]


class _Sleep(Struct, rename="camel"):
    start_time: datetime
    end_time: datetime
    minutes_asleep: int

    def items(self, setting: Setting) -> list[Item]:
        return [setting.measure("sleep", str(self.minutes_asleep), "min", (self.start_time, self.end_time), _DEVICE)]


class _Weight(Struct):
    date: str
    time: str
    weight: float

    def items(self, setting: Setting) -> list[Item]:
        at = _local(f"{self.date} {self.time}")
        return [setting.measure("weight", str(self.weight), "", (at, at), _DEVICE)]


JSON_FILES: dict[str, Any] = {
    "heart_rate": _HeartRate,
    "steps": _Steps,
    "resting_heart_rate": _RestingRate,
    "sleep": _Sleep,
    "weight": _Weight,
}


class _Column(NamedTuple):
    heading: str
    metric: Metric
    unit: str = ""
    lasts: timedelta | None = timedelta()
    """None for a value of the whole day."""
    placeholder: str = ""
    """What the device writes when it could not measure."""


UNCHARTED_HEADINGS = ("timestamp,temperature celsius", "timestamp,rmssd,nremhr", "timestamp,rmssd,coverage")
"""The temperature is the wrist's, and RMSSD is not the SDNN that is charted as variability."""
CSV_FILES = {
    "heart_rate": _Column("beats per minute", "heart_rate"),
    "steps": _Column("steps", "steps", lasts=_MINUTE),
    "daily_resting_heart_rate": _Column("beats per minute", "resting_heart_rate", lasts=None),
    "daily_respiratory_rate": _Column("breaths per minute", "respiratory_rate", lasts=None),
    "minute spo2": _Column("value", "oxygen_saturation", placeholder="50"),
    "weight": _Column("weight grams", "weight", "g"),
}


def read_json(kind: str, text: bytes, where: str, setting: Setting) -> Iterator[Item]:
    records = records_in(text, where)
    if kind not in JSON_FILES:
        return (NotCharted(kind) for _ in records)
    if kind == "weight" and records and "weight" not in setting.units:
        raise ChartgateError(where, "Fitbit does not say which unit its weights are in", "add --unit weight=lb, or kg")
    return read_each(records, JSON_FILES[kind], lambda record: record.items(setting))


def may_have_written(kind: str, text: str) -> bool:
    """Anyone may keep a `steps.csv` with the same headings, but hardly in UTC."""
    return kind in CSV_FILES and (kind != "steps" or ":00Z" in text)


def are_headings(kind: str, headings: list[str]) -> bool:
    return set(headings) - {"data source"} == {"timestamp", CSV_FILES[kind].heading}


def read_csv(kind: str, table: Table, setting: Setting) -> Iterator[Item]:
    return table.read_rows(partial(_csv_items, CSV_FILES[kind], setting))


def _csv_items(column: _Column, setting: Setting, row: Row) -> list[Item]:
    number = plain_number(row[column.heading], is_whole=column.metric in ("steps", "weight"))
    at = datetime.fromisoformat(row["timestamp"])
    span = _span(at if at.tzinfo else at.replace(tzinfo=UTC), column.lasts, setting)
    measured = setting.measure(column.metric, number, column.unit, span, _DEVICE)
    return [measured._replace(is_poor_signal=str(measured.sample.value) == column.placeholder)]


def _span(at: datetime, lasts: timedelta | None, setting: Setting) -> Span:
    return setting.whole_day(at.date()) if lasts is None else (at, at + lasts)


def _local(text: str) -> datetime:
    if not (parts := _TIME.fullmatch(text)):
        raise BadReading(f"{text[:40]!r} is not a time of the form MM/DD/YY HH:MM:SS")
    return datetime.fromisoformat("20{2}-{0}-{1} {3}".format(*parts.groups()))


def _utc(text: str) -> datetime:
    """What is sampled through the day is in UTC. Sleep and weight are on the wearer's clock."""
    return _local(text).replace(tzinfo=UTC)
