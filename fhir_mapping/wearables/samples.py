"""What every format is read into."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import NamedTuple

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.metrics import BadReading, Metric, in_standard_unit

UNNAMED_DEVICE = "unnamed device"
CLOCK_DRIFT = timedelta(minutes=15)
"""How far ahead of ours a device's clock may run."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A device whose clock was never set counts from 1970.
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()
_HOUR = 3_600_000
_LONGEST = 25 * _HOUR


class Sample(NamedTuple):
    """Times are milliseconds since 1970. They are equal for a reading of one moment."""

    start: int
    end: int
    value: Decimal


class Measurement(NamedTuple):
    metric: Metric
    device: str
    sample: Sample
    is_poor_signal: bool


class NotCharted(NamedTuple):
    """A record that is sound, but of a type that has no place in the chart."""

    type: str


Item = Measurement | NotCharted | ChartgateError
Span = tuple[datetime, datetime]


class Setting(NamedTuple):
    """What a reader must be told, because files leave it out."""

    now: datetime
    site_zone: tzinfo
    """Where the chart's days begin and end."""
    zone: tzinfo
    """Of the times that name none."""
    birth_date: str = ""
    is_day_first: bool | None = None
    units: Mapping[Metric, str] = frozendict()

    def measure(
        self, metric: Metric, number: str, unit: str, span: Span, device: str, is_poor_signal: bool = False
    ) -> Measurement:
        start, end = self._seconds(span[0]), self._seconds(span[1])
        if not _EARLIEST <= start <= (self.now + CLOCK_DRIFT).timestamp():
            raise BadReading(f"{span[0].isoformat()} is in the future, or before 1990; check the clock and time zone")
        value = in_standard_unit(metric, number, unit or self.units.get(metric, ""))
        sample = Sample(round(start * 1000), round(end * 1000), value)
        if not 0 <= sample.end - sample.start <= _LONGEST:
            raise BadReading("it ends before it starts, or spans more than a day")
        return Measurement(metric, device, sample, is_poor_signal)

    def whole_day(self, day: date) -> Span:
        midnight = datetime(day.year, day.month, day.day, tzinfo=self.site_zone)
        return midnight, midnight + timedelta(days=1, seconds=-1)

    def _seconds(self, moment: datetime) -> float:
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp()


def moment_of(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def milliseconds_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def day_of(metric: Metric, sample: Sample, zone: tzinfo) -> date:
    """A night belongs to the day of waking, so the day of sleep starts at six the evening before."""
    middle = (sample.start + sample.end) // 2 + (6 * _HOUR if metric == "sleep" else 0)
    return datetime.fromtimestamp(middle // 1000, zone).date()
