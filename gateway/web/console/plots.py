"""Where the marks of a trend fall in an SVG. The template draws them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from math import ceil, floor, log10

from gateway.memory.medication_changes import MedicationChange
from gateway.memory.trends import Band, Result, Trend

MOST_LANES = 8
_DAY = 86400


@dataclass(frozen=True)
class Frame:
    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int


FULL = Frame(width=760, height=300, left=48, right=740, top=14, bottom=268)
SMALL = Frame(width=240, height=64, left=6, right=234, top=6, bottom=58)


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    result: Result
    is_critical: bool


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 1)


class Plot:
    def __init__(self, trend: Trend, frame: Frame, zone: tzinfo) -> None:
        self.trend = trend
        self.frame = frame
        self._zone = zone
        self._results = [result for result in trend.results if result.numbers]
        self._y = Scale(*self._value_range(), frame.bottom, frame.top)
        self._x = Scale(*self._time_range(), frame.left + 8, frame.right - 8)

    @property
    def lines(self) -> list[list[Dot]]:
        """One for each measure. Only the first is judged against the bands."""
        count = max((len(result.numbers) for result in self._results), default=0)
        return [
            [self._dot(each, index) for each in self._results if len(each.numbers) > index] for index in range(count)
        ]

    @property
    def references(self) -> list[tuple[float, float]]:
        """The top and the height of each."""
        edges = (self._edges(band) for band in self._bands("reference"))
        return [(self._y(high), round(self._y(low) - self._y(high), 1)) for low, high in edges if low < high]

    @property
    def limits(self) -> list[tuple[float, float]]:
        """The height and the value of each critical limit that is in view."""
        edges = (edge for band in self._bands("critical") for edge in (band.low, band.high) if edge is not None)
        return [(self._y(edge), edge) for edge in edges if self._y.low <= edge <= self._y.high]

    @property
    def value_ticks(self) -> list[tuple[float, str]]:
        rough = (self._y.high - self._y.low) / 6
        step = next(size for multiple in (1, 2, 5, 10) if (size := multiple * 10 ** floor(log10(rough))) >= rough)
        ticks = range(ceil(self._y.low / step), floor(self._y.high / step) + 1)
        return [(self._y(tick * step), f"{tick * step:,.6g}") for tick in ticks]

    @property
    def time_ticks(self) -> list[tuple[float, str]]:
        return [
            (self._x(at.timestamp()), text)
            for at, text in self._round_times()
            if self._x.low <= at.timestamp() <= self._x.high
        ]

    @property
    def lanes(self) -> list[tuple[str, list[tuple[float, MedicationChange]]]]:
        """A lane for each drug, and the latest to change first."""
        drugs = defaultdict[str, list[tuple[float, MedicationChange]]](list)
        for change in reversed(self.trend.medication_changes):
            if _seconds(change.at) <= self._x.high:
                drugs[change.drug].insert(0, (self._x(_seconds(change.at)), change))
        return list(drugs.items())[:MOST_LANES]

    def _dot(self, result: Result, index: int) -> Dot:
        return Dot(
            self._x(_seconds(result.at)), self._y(result.numbers[index]), result, result.is_critical and not index
        )

    def _bands(self, kind: str) -> list[Band]:
        return [band for band in self.trend.bands if band.kind == kind]

    def _edges(self, band: Band) -> tuple[float, float]:
        return self._y.low if band.low is None else band.low, self._y.high if band.high is None else band.high

    def _value_range(self) -> tuple[float, float]:
        """An edge far from every value is left out of view, since it would flatten the line."""
        values = [number for result in self._results for number in result.numbers] or [0]
        low, high = min(values), max(values)
        reach = max(high - low, abs(high) / 2)
        edges = [edge for band in self.trend.bands for edge in (band.low, band.high) if edge is not None]
        shown = [*values, *(edge for edge in edges if low - reach <= edge <= high + reach)]
        margin = max((max(shown) - min(shown)) * 0.12, abs(high) * 0.02, 1e-6 if high else 1)
        return max(min(shown) - margin, 0 if low >= 0 else -float("inf")), max(shown) + margin

    def _time_range(self) -> tuple[float, float]:
        times = [_seconds(result.at) for result in self._results] or [0]
        margin = _DAY / 2 if times[0] == times[-1] else 0
        return times[0] - margin, times[-1] + margin

    def _round_times(self) -> Iterator[tuple[datetime, str]]:
        """Up to seven whole years, months, days or hours."""
        days = (self._x.high - self._x.low) / _DAY
        first = datetime.fromtimestamp(self._x.low, self._zone).replace(minute=0, second=0, microsecond=0)
        for count in range(8):
            if days > 1100:
                if (year := first.year + 1 + count * ceil(days / 365 / 7)) < 9999:
                    yield datetime(year, 1, 1, tzinfo=self._zone), str(year)
            elif days > 90:
                year, month = divmod(first.year * 12 + first.month + count * ceil(days / 30 / 7), 12)
                yield (at := datetime(year, month + 1, 1, tzinfo=self._zone)), f"{at:%b %Y}"
            elif days > 3:
                at = first.replace(hour=0) + timedelta(days=1 + count * ceil(days / 6))
                yield at, f"{at.day} {at:%b %Y}"
            else:
                at = first + timedelta(hours=1 + count * ceil(days * 24 / 6))
                yield at, f"{at.day} {at:%b %H:%M}"


def _seconds(stamp: str) -> float:
    """A mistyped year is drawn at the edge of the calendar that every zone can show."""
    return datetime.fromisoformat(min(max(stamp, "1000-01-01T00:00:00+00:00"), "9000-01-01T00:00:00+00:00")).timestamp()
