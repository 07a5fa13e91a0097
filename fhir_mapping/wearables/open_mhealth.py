"""Open mHealth data points, under their own header or that of IEEE 1752.1."""

import datetime as dt
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.json_records import Placed, read_each
from fhir_mapping.wearables.metrics import METRICS, BadReading, Metric
from fhir_mapping.wearables.samples import Item, NotCharted, Setting, Span

_MEASURES_OF_SCHEMA: dict[str, dict[str, Metric]] = {
    "heart-rate": {"heart_rate": "heart_rate"},
    "respiratory-rate": {"respiratory_rate": "respiratory_rate"},
    "oxygen-saturation": {"oxygen_saturation": "oxygen_saturation"},
    "blood-pressure": {
        "systolic_blood_pressure": "systolic_pressure",
        "diastolic_blood_pressure": "diastolic_pressure",
    },
    "body-temperature": {"body_temperature": "temperature"},
    "body-weight": {"body_weight": "weight"},
    "blood-glucose": {"blood_glucose": "glucose"},
    "step-count": {"step_count": "steps"},
    "physical-activity": {"base_movement_quantity": "steps"},
    "sleep-duration": {"sleep_duration": "sleep"},
    "total-sleep-time": {"total_sleep_time": "sleep"},
    "sleep-episode": {"total_sleep_time": "sleep"},
}
_SECONDS = {"ms": 0.001, "sec": 1, "min": 60, "h": 3600, "d": 86400}
_SKIN = ("wrist", "finger", "toe")

_Time = Annotated[dt.datetime, Meta(tz=True)]


class UnitValue(Struct):
    value: float
    unit: str


class Duration(Struct):
    value: float
    unit: Literal["ms", "sec", "min", "h", "d"]


class TimeInterval(Struct):
    """Two of the start, the end and the duration; or a date."""

    start_date_time: _Time | None = None
    end_date_time: _Time | None = None
    duration: Duration | None = None
    date: dt.date | None = None


class TimeFrame(Struct):
    date_time: _Time | None = None
    time_interval: TimeInterval | None = None


class Body(Struct):
    """With the measure that the header's schema names."""

    effective_time_frame: TimeFrame | None = None
    heart_rate: UnitValue | None = None
    respiratory_rate: UnitValue | None = None
    oxygen_saturation: UnitValue | None = None
    systolic_blood_pressure: UnitValue | None = None
    diastolic_blood_pressure: UnitValue | None = None
    body_temperature: UnitValue | None = None
    body_weight: UnitValue | None = None
    blood_glucose: UnitValue | None = None
    step_count: UnitValue | float | None = None
    base_movement_quantity: UnitValue | None = None
    sleep_duration: UnitValue | None = None
    total_sleep_time: UnitValue | None = None
    descriptive_statistic: str | None = None
    measurement_location: str | None = None
    signal_quality: Annotated[Literal["good", "poor"], Meta(description="Chartgate's own addition.")] = "good"


class SchemaId(Struct):
    name: str


class Provenance(Struct):
    source_name: str = ""


class Datasheet(Struct):
    datasheet_reference: str = ""


class Header(Struct):
    schema_id: SchemaId
    user_id: str | None = None
    acquisition_provenance: Provenance | None = None
    external_datasheets: tuple[Datasheet, ...] = ()

    @property
    def device(self) -> str:
        named = self.acquisition_provenance.source_name if self.acquisition_provenance else ""
        return named or next((sheet.datasheet_reference for sheet in self.external_datasheets), "")


class DataPoint(Struct):
    header: Header
    body: Body


def read_data_points(records: list[Placed], where: str, setting: Setting) -> Iterator[Item]:
    users = read_each(records, DataPoint, lambda point: [point.header.user_id])
    if len({user for user in users if user and isinstance(user, str)}) > 1:
        raise ChartgateError(where, "its headers name several users", "send each patient's data points apart")
    return read_each(records, DataPoint, lambda point: _items(point, setting))


def _items(point: DataPoint, setting: Setting) -> list[Item]:
    schema, body = point.header.schema_id.name, point.body
    if kind := _uncharted_kind(schema, body):
        return [NotCharted(kind)]
    span, is_poor = _span(body.effective_time_frame or TimeFrame(), setting), body.signal_quality == "poor"
    return [
        setting.measure(metric, *_quantity(body, field), span, point.header.device, is_poor)
        for field, metric in _MEASURES_OF_SCHEMA[schema].items()
    ]


def _uncharted_kind(schema: str, body: Body) -> str:
    """A day's maximum is not a reading, nor is the skin's temperature the body's."""
    if schema not in _MEASURES_OF_SCHEMA:
        return schema or "no schema"
    adds_up = any(METRICS[metric].adds_up for metric in _MEASURES_OF_SCHEMA[schema].values())
    if body.descriptive_statistic not in (None, "sum" if adds_up else "average"):
        return f"{schema} ({body.descriptive_statistic})"
    if schema == "body-temperature" and body.measurement_location in _SKIN:
        return f"{schema} ({body.measurement_location})"
    is_in_steps = body.base_movement_quantity and body.base_movement_quantity.unit == "steps"
    return f"{schema} (not in steps)" if schema == "physical-activity" and not is_in_steps else ""


def _quantity(body: Body, field: str) -> tuple[str, str]:
    match getattr(body, field):
        case UnitValue(value, unit):
            return str(value), unit
        case None:
            raise BadReading(f"the body has no {field}")
        case bare_count:
            return str(bare_count), ""


def _span(frame: TimeFrame, setting: Setting) -> Span:
    if frame.date_time:
        return frame.date_time, frame.date_time
    interval = frame.time_interval or TimeInterval()
    start, end, duration = interval.start_date_time, interval.end_date_time, interval.duration
    if duration:
        length = dt.timedelta(seconds=duration.value * _SECONDS[duration.unit])
        start, end = start or (end and end - length), end or (start and start + length)
    if start and end:
        return start, end
    if interval.date:
        return setting.whole_day(interval.date)
    raise BadReading("effective_time_frame needs a date_time, or a time_interval with two of start, end and duration")
