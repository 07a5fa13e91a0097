"""Dates and times. Never a time without an offset, and never an invented month or day."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from msgspec import Struct

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.text import components
from fhir_mapping.v2.problems import OddValue

_CLOCK = r"(\d\d)(?::?(\d\d)(?::?(\d\d)(\.\d{1,9})?)?)?"
_OFFSET = r"(Z|[+-](?:(?:0\d|1[0-3]):?[0-5]\d|14:?00))?"
# ISO 8601's separators are not legal here, but they are common and leave no doubt.
_DATE = rf"(\d{{4}})(?:(?:-(?=\d\d(?!\d)))?(0[1-9]|1[0-2])(?:(?:(?<=-\d\d)-)?(\d\d)(?:[T ]?{_CLOCK})?)?)?"
_DTM = re.compile(rf" *+{_DATE}{_OFFSET} *+(?:$|[\^~])", re.ASCII)
_TM = re.compile(_CLOCK + _OFFSET, re.ASCII)
_LONGEST = 60


class Moment(Struct, frozen=True, gc=False):
    fhir: str
    """A FHIR dateTime, as precise as what was sent."""
    instant: str
    """A FHIR instant: for a date, its start."""
    utc: str
    """Fixed in width, so that it sorts."""


UNKNOWN = Moment("", "", "")


def moment(raw: str, zone: tzinfo) -> Moment:
    """A DTM or TS, or UNKNOWN if it is empty or odd."""
    return _parsed(raw[:_LONGEST], zone) if raw else UNKNOWN


@lru_cache(maxsize=1024)
def _parsed(raw: str, zone: tzinfo) -> Moment:
    match = _DTM.match(raw)
    if not match:
        return UNKNOWN
    year, month, day, hour, minute, second, fraction, offset = match.groups("")
    wall_clock = f"{year}-{month or '01'}-{day or '01'}T{hour or '00'}:{minute or '00'}:{second or '00'}{fraction}"
    try:
        local = datetime.fromisoformat(wall_clock)
        span = _span(offset) if offset else zone.utcoffset(local) or timedelta()
        utc = (local - span).isoformat("T", "microseconds")
    except ValueError, OverflowError:
        return UNKNOWN
    instant = wall_clock + _suffix(span)
    return Moment(instant if hour else instant[: 10 if day else 7 if month else 4], instant, utc + "+00:00")


@lru_cache(maxsize=64)
def _span(offset: str) -> timedelta:
    span = timedelta() if offset == "Z" else timedelta(hours=int(offset[1:3]), minutes=int(offset[-2:]))
    return -span if offset[0] == "-" else span


@lru_cache(maxsize=64)
def _suffix(span: timedelta) -> str:
    minutes = min(abs(span) // timedelta(minutes=1), 14 * 60)
    return f"{'-' if span < timedelta() else '+'}{minutes // 60:02}:{minutes % 60:02}"


def zone_of(raw: str) -> timezone | None:
    """The offset that a timestamp carries, if any."""
    match = _DTM.match(raw)
    return timezone(_span(match[8])) if match and match[8] else None


def _required(raw: str, context: Context) -> Moment:
    found = moment(raw, context.zone)
    if found is UNKNOWN and raw.strip('^~ "'):
        raise OddValue("not a date or time")
    return found


def date_time(raw: str, context: Context) -> str | None:
    return _required(raw, context).fhir or None


def date(raw: str, context: Context) -> str | None:
    return _required(raw, context).fhir[:10] or None


def instant(raw: str, context: Context) -> str | None:
    return _required(raw, context).instant or None


def time_of_day(raw: str, _: Context) -> str:
    match = _TM.fullmatch(raw.strip())
    if not match or match[5]:
        raise OddValue("not a time of day without an offset")
    hour, minute, second, _fraction, _offset = match.groups("00")
    if hour > "23" or minute > "59" or second > "59" or (match[4] or "").strip(".0"):
        raise OddValue("not a time of day in whole seconds")
    return f"{hour}:{minute}:{second}"


def period(raw: str, context: Context) -> Json | None:
    """DR."""
    start, end = (_required(part.partition("&")[0], context).fhir for part in components(raw, 2))
    if start and end and not in_order(start, end):
        raise OddValue("the period ends before it starts")
    return {name: value for name, value in (("start", start), ("end", end)) if value} or None


def in_order(start: str, end: str) -> bool:
    """Whether one FHIR dateTime is no later than another, as far as the less precise of them can tell."""
    if "T" in start and "T" in end:
        return datetime.fromisoformat(start) <= datetime.fromisoformat(end)
    precision = min(len(start), len(end))
    return start[:precision] <= end[:precision]
