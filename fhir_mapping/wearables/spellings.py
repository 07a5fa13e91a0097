"""Dates, times and numbers as people and their spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.metrics import BadReading

_CLOCK = re.compile(
    r"(?P<day>.*?\d)(?:T|,? +(?:at )?)(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?:(?P<half>[AP])\.?M\.?)? ?(?:UTC|GMT)?(?P<zone>Z|[+-]\d\d(?::?\d\d)?|(?<=UTC|GMT))?",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\d)")
_EPOCH = re.compile(r"\d{10}(\d{3})?")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f])\d{3}(?:\1\d{3})*")


def is_day_first(cells: Iterable[tuple[int, str]], where: str) -> bool:
    """Judged from the whole column, since one 13th settles it."""
    orders: dict[bool, tuple[int, str]] = {}
    doubtful = None
    for line, cell in cells:
        if parts := _YEAR_LAST.match(cell):
            first, second = int(parts[1]), int(parts[3])
            if (first > 12) != (second > 12) or parts[2] == ".":
                orders.setdefault(second <= 12, (line, parts[0]))
            elif first != second:
                doubtful = doubtful or (line, parts[0])
    if unclear := (max(orders.values()) if len(orders) > 1 else None if orders else doubtful):
        cause = f"it is not clear whether dates such as {unclear[1]} start with the day or the month"
        raise ChartgateError(f"{where}, line {unclear[0]}", cause, "add --day-first or --month-first")
    return True in orders


def read_time(text: str, is_day_first: bool) -> datetime | date:
    """A date if no time of day is given. A time has a zone only if the text names one."""
    text = " ".join(text.split())
    try:
        if _EPOCH.fullmatch(text):
            return datetime.fromtimestamp(int(text.ljust(13, "0")) / 1000, UTC)
        if not (clock := _CLOCK.fullmatch(text[:80])):
            return _read_day(text, is_day_first)
        zone = "" if clock["zone"] is None else clock["zone"].upper() or "Z"
        hour = _hour(int(clock["hour"]), clock["half"])
        return datetime.fromisoformat(f"{_read_day(clock['day'], is_day_first)}T{hour:02}:{clock['rest']}{zone}")
    except ValueError:
        raise BadReading(f"{text[:40]!r} is not a date or time; write it as 2026-03-31 14:05") from None


def zone_named(name: str) -> tzinfo:
    try:
        return datetime.strptime(name, "%z").tzinfo or UTC if name.startswith(("+", "-")) else ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise BadReading(f"{name[:40]!r} is not a time zone such as Europe/Paris or +01:00") from None


def plain_number(text: str, is_whole: bool) -> str:
    """In what is counted in whole numbers, 1,234 and 1.234 are thousands. In anything else both are decimals."""
    if is_whole and (grouped := _GROUPED.match(text)) and not text[grouped.end() :][:1].isdigit():
        text = grouped[0].replace(grouped[1], "") + text[grouped.end() :]
    return text.replace(",", ".")


def _hour(hour: int, half: str | None) -> int:
    return hour % 12 + 12 * (half in "Pp") if half and hour <= 12 else hour


@lru_cache(maxsize=1024)
def _read_day(text: str, is_day_first: bool) -> date:
    words = " ".join(re.findall(r"[^\W_]+", text))
    for pattern in (_DAY_FIRST if is_day_first else _MONTH_FIRST) if _YEAR_LAST.match(text) else _UNAMBIGUOUS:
        with suppress(ValueError):
            return datetime.strptime(words, pattern).replace(tzinfo=UTC).date()
    return date.fromisoformat(text)
