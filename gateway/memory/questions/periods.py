"""The calendar in a question: "in 2019", "since March", "over the last two years"."""

import re
from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from fhir_mapping.errors import ChartgateError

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name: n for n, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])} | {"sept": 9}
_MONTHS_OF_PART = {
    "q1": (1, 3),
    "q2": (4, 6),
    "q3": (7, 9),
    "q4": (10, 12),
    "first half": (1, 6),
    "second half": (7, 12),
    "first quarter": (1, 3),
    "second quarter": (4, 6),
    "third quarter": (7, 9),
    "fourth quarter": (10, 12),
    "last quarter": (10, 12),
    "winter": (1, 3),
    "spring": (3, 5),
    "summer": (6, 8),
    "autumn": (9, 11),
    "fall of": (9, 11),
}
_MONTHS_IN = {"month": 1, "mo": 1, "quarter": 3, "year": 12, "yr": 12, "decade": 120}

_MONTH = rf"(?:{'|'.join(sorted(_MONTH_NUMBERS, key=len, reverse=True))})\b\.?"
_YEAR = r"(?:19|20)\d\d(?![\d.]\d|\d| ?(?:mg|mcg|ml|unt|units?|iu|panel|revision)\b)"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_UNITS = "day|week|wk|month|mo|quarter|year|yr|decade"
_UNIT = rf"({_UNITS})s?\b"
_DATED = (
    rf"\d{{4}}[-/]\d\d?[-/]\d\d?(?:t[\d:.+z-]+)?|\d\d?[/.-]\d\d?[/.-]{_YEAR}|{_YEAR}[-/](?:0\d|1[0-2])\b|\d\d?/{_YEAR}"
    rf"|(?:{_DAY}(?: of)?[ -]{_MONTH}|{_MONTH}(?: the)? {_DAY}|{_MONTH}),?(?: of)?[ -](?:{_YEAR}|(?:last|this) year)"
    rf"|(?:{'|'.join(_MONTHS_OF_PART)})(?: of)? {_YEAR}|{_YEAR}s?|\d+ (?:{_UNITS})s? (?:ago|back)"
    rf"|(?:last|this|previous) (?:year|month|week|{_MONTH})|today|yesterday|age \d\d?"
)
# "May" and "march" are dates only after a word that says so, and "by OCT" is a scan of the retina.
_UNDATED = rf"{_DAY}(?: of)? {_MONTH}|{_MONTH} {_DAY}|(?!oct\b){_MONTH}"
_LEAD = r"(?:(?:the )?(?:calendar )?(?:year |month of |start of |beginning of |end of |early |late |mid[ -]))?(?:the )?"
_DATE = rf"\b{_LEAD}({_DATED}|{_UNDATED})(?!\w)"
_TO = "to|through to|through|thru|up to and including|up to|up until|until|till|-"
_NOW = r"(?:now|date|today|(?:the )?present(?: day)?)\b"
_THE_LAST = "(?:in|over|during|within|for|from) the (?:last|previous|most recent)|past"
_ONWARDS = r"on(?=\W*$|,| and)|onwards?|forward|(?:or|and) (?:later|after\W*$)"
_SINCE = "since|starting(?: in| from)?|beginning(?: in)?|[oi]n or after|no earlier than"
_UNTIL = "until|till|up (?:to|through|until)(?: and including)?|through|by|[oi]n or before|no later than"


class Period(NamedTuple):
    """Days, as the record's own clock showed them. Both ends are included, and either may be open."""

    first: date = date.min
    last: date = date.max

    def __str__(self) -> str:
        if self.first == self.last:
            return f"on {self.first}"
        return " ".join([*([f"from {self.first}"] * (self.first > date.min)), *([f"up to {self.last}"] * self.has_end)])

    @property
    def has_end(self) -> bool:
        return self.last < date.max

    def overlaps(self, first: str, last: str) -> bool:
        """Takes FHIR dates of any precision."""
        return first[:10] <= self.last.isoformat() and last[:10] >= self.first.isoformat()[: len(last)]

    def widened(self) -> Period:
        """Wide enough to hold these days in any time zone."""
        day = timedelta(days=1)
        return Period(max(self.first, date.min + day) - day, min(self.last, date.max - day) + day)


class Calendar:
    def __init__(self, today: date, born: date | None = None) -> None:
        self._today = today
        self._born = born

    def replace_periods(self, text: str, mark: Callable[[Period], str]) -> str:
        """Put what `mark` gives in the place of each period in a lower-case text."""

        def marked(read: Callable[..., Period], found: re.Match[str]) -> str:
            try:
                return mark(read(*found.groups()))
            except ValueError, OverflowError:
                raise ChartgateError(found[0], "there is no such date", "write it like 2019-03-02") from None

        for pattern, read in self._readings().items():
            text = re.sub(pattern, partial(marked, read), text)
        return text

    def _readings(self) -> dict[str, Callable[..., Period]]:
        """The more particular wordings come first."""
        day, span = timedelta(days=1), self._span
        return {
            rf"\b(?:between|from|since) {_DATE} ?(?:{_TO}) ?(?:{_NOW}|{_DATE})": self._range,
            rf"\b(?:between|from) {_DATE} and (?:{_NOW}|{_DATE})": self._range,
            rf"\b({_YEAR}) ?(?:{_TO}) ?{_NOW}()": self._range,
            rf"\b(\d+) {_UNIT} (?:{_TO}|up to|ending(?: in)?) {_DATE}": self._ending,
            rf"\b({_YEAR}) ?(?:{_TO}) ?({_YEAR})\b": self._range,
            rf"\b(?:last|past|previous|preceding|prior|recent|within|over) (\d+)[ -]{_UNIT}": self._rolling,
            rf"\b(?:{_THE_LAST}) (){_UNIT}": self._rolling,
            r"\b(?:year to date|ytd)\b": lambda: Period(span("this year").first),
            rf"(?:\bfrom |\bin )?{_DATE} (?:{_ONWARDS})": lambda when: Period(span(when).first),
            rf"\b(?:{_SINCE}) {_DATE}": lambda when: Period(span(when).first),
            rf"\b(?:{_UNTIL}) {_DATE}": lambda when: Period(last=span(when).last),
            rf"{_DATE} (?:or|and) (?:earlier|before\W*$)": lambda when: Period(last=span(when).last),
            rf"\b(?:after|later than|following|post)[ -]{_DATE}": lambda when: Period(span(when).last + day),
            rf"\b(?:before|prior to|earlier than|pre)[ -]{_DATE}": lambda when: Period(last=span(when).first - day),
            rf"\b(?:in|on|at(?= age)|during|for|from|of|throughout|around) {_DATE}": span,
            rf"\b{_LEAD}({_DATED})(?!\w)": span,
        }

    def _range(self, start: str, end: str | None) -> Period:
        """The first date of "between March and June 2020" takes its year from the second."""
        if not end:
            return Period(self._span(start).first)
        later = self._span(end)
        earlier = Calendar(later.last)._span(start) if re.fullmatch(_UNDATED, start) else self._span(start)
        return Period(min(earlier.first, later.first), max(earlier.last, later.last))

    def _ending(self, count: str, unit: str, end: str) -> Period:
        last = self._span(end).last
        return Period(Calendar(last + timedelta(days=1))._ago(int(count), unit), last)

    def _rolling(self, count: str, unit: str) -> Period:
        return Period(self._ago(int(count or 1), unit))

    def _ago(self, count: int, unit: str) -> date:
        if unit not in _MONTHS_IN:
            return self._today - timedelta(days=count * (1 if unit == "day" else 7))
        year, month = divmod(self._today.year * 12 + self._today.month - 1 - count * _MONTHS_IN[unit], 12)
        return date(year, month + 1, min(self._today.day, monthrange(year, month + 1)[1]))

    def _span(self, text: str) -> Period:
        if text in ("today", "yesterday"):
            return _around(self._ago(text == "yesterday", "day"), "day")
        if text.startswith("age "):
            return self._aged(int(text[4:]))
        if ago := re.fullmatch(rf"(\d+) {_UNIT} \w+", text):
            return _around(self._ago(int(ago[1]), ago[2]), ago[2])
        if near := re.fullmatch(rf"(last|this|previous) {_UNIT}", text):
            return _around(self._ago(near[1] != "this", near[2]), near[2])
        if decade := re.fullmatch(r"(\d{4})s", text):
            return Period(date(int(decade[1]), 1, 1), date(int(decade[1]) + 9, 12, 31))
        text = text.replace("last year", str(self._today.year - 1)).replace("this year", str(self._today.year))
        if part := next((part for part in _MONTHS_OF_PART if text.startswith(part)), None):
            return _months(int(text[-4:]), *_MONTHS_OF_PART[part])
        return self._written(text)

    def _aged(self, years: int) -> Period:
        if not self._born:
            raise ChartgateError(f"age {years}", "the chart gives no date of birth", "ask by date")
        birthday = Calendar(self._born)._ago
        return Period(birthday(-years, "year"), birthday(-years - 1, "year") - timedelta(days=1))

    def _written(self, text: str) -> Period:
        numbers = [int(number) for number in re.findall(r"\d+", re.sub(r"(?<=\d)t\d.*", "", text))]
        year = next((number for number in numbers if number > 999), None)
        month = next((_MONTH_NUMBERS[word] for word in re.findall("[a-z]+", text) if word in _MONTH_NUMBERS), None)
        rest = [number for number in numbers if number != year]
        if month is None and rest:
            # Month first, as in ISO and American dates, unless that cannot be.
            month = rest.pop(1 if rest[0] > 12 and len(rest) > 1 and numbers[0] != year else 0)
        if month is None:
            return _months(year or self._today.year, 1, 12)
        is_still_to_come = (
            month >= self._today.month if "last" in text else (month, *rest) > self._today.timetuple()[1:3]
        )
        year = year or self._today.year - is_still_to_come
        return _around(date(year, month, rest[0]), "day") if rest else _months(year, month, month)


def _months(year: int, first: int, last: int) -> Period:
    return Period(date(year, first, 1), date(year, last, monthrange(year, last)[1]))


def _around(day: date, unit: str) -> Period:
    """The calendar year, month or week that holds a day."""
    if unit in _MONTHS_IN:
        return _months(day.year, *((day.month, day.month) if _MONTHS_IN[unit] < 12 else (1, 12)))
    monday = day - timedelta(days=day.weekday())
    return Period(day, day) if unit == "day" else Period(monday, monday + timedelta(days=6))
