"""A spreadsheet of readings: either a column for each metric, or one column that names the metric."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from functools import lru_cache

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.csv_tables import Row, Table
from fhir_mapping.wearables.metrics import METRICS, BadReading, Metric, unit_key
from fhir_mapping.wearables.samples import Item, NotCharted, Setting, Span
from fhir_mapping.wearables.spellings import is_day_first, plain_number, read_time, zone_named

_OTHER_NAMES: dict[Metric, str] = {
    "heart_rate": "pulse, pulse rate, hr, bpm, beats per minute",
    "resting_heart_rate": "resting hr, rhr, resting pulse",
    # HRV alone could as well be RMSSD, which is another measure.
    "heart_rate_variability": "sdnn, hrv sdnn",
    "respiratory_rate": "respiration rate, breathing rate, breaths per minute",
    "oxygen_saturation": "spo2, blood oxygen, o2 sat",
    "systolic_pressure": "systolic, sys, sbp, systolic bp, systolic blood pressure",
    "diastolic_pressure": "diastolic, dia, dbp, diastolic bp, diastolic blood pressure",
    "temperature": "temp, body temperature",
    "weight": "body weight, body mass",
    "glucose": "blood glucose, blood sugar",
    "steps": "step count",
    "sleep": "sleep duration, time asleep, total sleep time",
}
_PURPOSES = {
    "date": "date, day, measurement date",
    "time": "time, timestamp, date time, start, start time, start date, measured at, measurement time",
    "end": "end, end time, end date",
    "zone": "time zone, tz",
    "metric": "metric, type, measure, measurement",
    "value": "value, reading",
    "unit": "unit, units",
    "device": "device, source, source name",
    "quality": "quality, signal, signal quality",
    "person": "patient, patient id, user id, participant, participant id, subject, mrn",
}
_IS_POOR = {"": False, "good": False, "ok": False, "poor": True, "bad": True, "low": True}
_NOTHING = {"", "-", "--", "na", "n/a", "#n/a", "null", "nan", "none"}
_BRACKETED_UNIT = re.compile(r"(.*?)[(\[](.*)[)\]]")
_NUMBER_THEN_UNIT = re.compile(r"(.*\d)([^\d.,]*)", re.DOTALL)


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


_PURPOSE_OF_NAME = {_key(name): purpose for purpose, names in _PURPOSES.items() for name in names.split(",")}
_METRICS_OF_NAME: dict[str, tuple[Metric, ...]] = {
    **{_key(name): (metric,) for metric, names in _OTHER_NAMES.items() for name in (metric, *names.split(","))},
    **dict.fromkeys(("bloodpressure", "bp"), ("systolic_pressure", "diastolic_pressure")),
}


def are_headings(headings: list[str]) -> bool:
    purposes = _purposes(headings).keys()
    has_values = {"metric", "value"} <= purposes or any(_named(heading)[0] for heading in headings)
    return has_values and not purposes.isdisjoint(("date", "time"))


def read_table(table: Table, setting: Setting) -> Iterator[Item]:
    return table.read_rows(_Sheet(table, setting).items)


class _Sheet:
    def __init__(self, table: Table, setting: Setting) -> None:
        self._setting = setting
        self._purposes = _purposes(table.headings)
        self._others = [heading for heading in table.headings if heading and heading not in self._purposes.values()]
        _check_columns(table, self._purposes)
        dates = table.column(self._purposes.get("date") or self._purposes["time"])
        self._is_day_first = is_day_first(dates, table.where) if setting.is_day_first is None else setting.is_day_first

    def items(self, row: Row) -> list[Item]:
        cells = dict.fromkeys(_PURPOSES, "") | {purpose: row[heading] for purpose, heading in self._purposes.items()}
        values = [(cells["metric"], cells["value"]), *((heading, row[heading]) for heading in self._others)]
        given = [(name, value) for name, value in values if value.casefold() not in _NOTHING]
        return [item for name, value in given for item in self._items(name, value, cells)]

    def _items(self, name: str, text: str, cells: Row) -> list[Item]:
        metrics, unit = _named(name)
        if not metrics:
            return [NotCharted(name or "a value with no metric")]
        values = text.split("/", len(metrics) - 1)
        if len(values) < len(metrics):
            raise BadReading(f"{text[:40]!r} is not a blood pressure such as 120/80")
        if (is_poor := _IS_POOR.get(cells["quality"].casefold())) is None:
            raise BadReading(f"the quality {cells['quality'][:40]!r} is neither good nor poor")
        unit = unit or cells["unit"] or _named(self._purposes.get("value", ""))[1]
        return [
            self._setting.measure(metric, *_quantity(metric, value, unit), self._span(cells), cells["device"], is_poor)
            for metric, value in zip(metrics, values, strict=True)
        ]

    def _span(self, cells: Row) -> Span:
        start = self._time(cells["time"], cells)
        if not isinstance(start, datetime):
            return self._setting.whole_day(start)
        end = self._time(cells["end"], cells) if cells["end"] else start
        if not isinstance(end, datetime):
            raise BadReading("the end has no time of day")
        return start, end

    def _time(self, text: str, cells: Row) -> datetime | date:
        """A time of day takes its date from that column."""
        has_own_date = bool(text) and not re.match(r"\d\d?:", text)
        time = read_time(text if has_own_date else f"{cells['date']} {text}", self._is_day_first)
        heading = self._purposes.get("time") or self._purposes["date"]
        zone = cells["zone"] or ("UTC" if _key(heading).endswith("utc") else "")
        return (
            time.replace(tzinfo=zone_named(zone)) if zone and isinstance(time, datetime) and not time.tzinfo else time
        )


def _purposes(headings: list[str]) -> dict[str, str]:
    """The first heading that serves each purpose."""
    names = ((_key(_split_unit(heading)[0]).removesuffix("utc"), heading) for heading in reversed(headings))
    return {_PURPOSE_OF_NAME[name]: heading for name, heading in names if name in _PURPOSE_OF_NAME}


def _check_columns(table: Table, purposes: dict[str, str]) -> None:
    if twice := [name for name, count in Counter(table.headings).items() if name and count > 1]:
        raise ChartgateError(table.where, f"two columns are called {twice[0][:40]!r}", "rename or remove one")
    if "person" in purposes and len({cell for _, cell in table.column(purposes["person"]) if cell}) > 1:
        raise ChartgateError(table.where, f"its column {purposes['person']!r} names several people", "split the file")


def _split_unit(name: str) -> tuple[str, str]:
    bracketed = _BRACKETED_UNIT.fullmatch(name[:200])
    return (bracketed[1], bracketed[2]) if bracketed else (name, "")


@lru_cache(maxsize=256)
def _named(name: str) -> tuple[tuple[Metric, ...], str]:
    """The metrics and the unit in `Weight`, `Weight (kg)` or `weight_kg`."""
    bare, unit = _split_unit(name)
    if _key(bare) in _METRICS_OF_NAME or unit:
        return _METRICS_OF_NAME.get(_key(bare), ()), unit
    bare, _, unit = name.replace("_", " ").rpartition(" ")
    metrics = _METRICS_OF_NAME.get(_key(bare), ())
    return (metrics, unit) if metrics and unit_key(unit) in METRICS[metrics[0]].factors else ((), "")


def _quantity(metric: Metric, text: str, unit: str) -> tuple[str, str]:
    """A unit in the cell itself overrules the column's."""
    if parts := _NUMBER_THEN_UNIT.fullmatch(text.strip()):
        text, unit = parts[1], parts[2].strip() or unit
    return plain_number(text, is_whole=metric == "steps" or unit_key(unit) in ("g", "s", "sec", "seconds")), unit
