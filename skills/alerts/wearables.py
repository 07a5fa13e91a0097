"""Alerts from a patient's own devices. Most of their alarms are false, so a reading must be good, and must last."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal

from msgspec import Struct

from connectors.contracts import UNITS, Demographics, LabConnector, Line, Metric, Reading, WearableConnector
from skills.alerts.episodes import READS, WRITES, update_alerts
from skills.alerts.policy import ALERTING
from skills.circumstances import circumstances_of
from skills.contract import Chart, Finding, Now, Priority, skill
from skills.tables import Table, Tables

# A few steps across a room do not explain a fast pulse. A walk does.
WALKING_STEPS_A_MINUTE = 20


class Limit(Struct, frozen=True, forbid_unknown_fields=True):
    rule: str
    metric: Metric
    minutes: float
    priority: Priority
    below: Decimal | None = None
    above: Decimal | None = None
    from_years: int = 0
    unless_on_scale_2: bool = False
    unless_walking: bool = False

    def __post_init__(self) -> None:
        if (self.below is None) == (self.above is None):
            raise ValueError("give either below or above")

    @property
    def severity(self) -> Decimal:
        return -self.below if self.below is not None else self.above or Decimal(0)

    def is_breached_by(self, value: Decimal) -> bool:
        return (value if self.below is None else -value) > self.severity


class WearableRules(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    fewest_readings: int
    longest_gap_minutes: float
    recovery_minutes: float
    regular_readings_a_day: int
    silent_hours: float
    possible: dict[Metric, tuple[Decimal, Decimal]]
    limits: dict[str, Limit]

    def is_good(self, metric: Metric, reading: Reading) -> bool:
        low, high = self.possible.get(metric, (reading.value, reading.value))
        return not reading.is_poor_signal and low <= reading.value <= high

    def stretches(self, limit: Limit, readings: list[Reading]) -> Iterator[list[Reading]]:
        """Unbroken runs of one device's good readings that stay beyond the limit for long enough."""
        return self._runs(readings, limit.is_breached_by, limit.minutes)

    def recoveries(self, limit: Limit, readings: list[Reading]) -> list[datetime]:
        """The ends of the runs that stay within it for long enough to end an episode."""
        runs = self._runs(readings, lambda value: not limit.is_breached_by(value), self.recovery_minutes)
        return [run[-1].at for run in runs]

    def _runs(
        self, readings: list[Reading], fits: Callable[[Decimal], bool], minutes: float
    ) -> Iterator[list[Reading]]:
        gap, lasting = timedelta(minutes=self.longest_gap_minutes), timedelta(minutes=minutes)
        runs: list[list[Reading]] = [[]]
        for reading in readings:
            is_in_run = fits(reading.value)
            if runs[-1] and (not is_in_run or reading.at - runs[-1][-1].at > gap):
                runs.append([])
            if is_in_run:
                runs[-1].append(reading)
        return (run for run in runs if len(run) >= max(self.fewest_readings, 1) and run[-1].at - run[0].at >= lasting)


WEARABLE_ALERTS = Table("wearable_alerts", WearableRules)


def silence_rule(metric: Metric) -> str:
    return f"sensor silence: {metric.replace('_', ' ')}"


@skill(reads=READS, writes=WRITES)
def watch_wearables(
    wearables: WearableConnector, labs: LabConnector, patient: Demographics, chart: Chart, tables: Tables, now: Now
) -> None:
    """Raise wearable readings that have stayed beyond a limit, and note a sensor that has fallen silent."""
    if patient.is_deceased:
        return
    rules, on_scale_2 = tables[WEARABLE_ALERTS], circumstances_of(labs, tables, now).is_on_scale_2
    limits = [
        limit
        for limit in rules.limits.values()
        if not patient.is_under(limit.from_years) and not (limit.unless_on_scale_2 and on_scale_2)
    ]
    findings: list[Finding] = []
    for metric in dict.fromkeys(limit.metric for limit in rules.limits.values()):
        sensor = _Sensor(wearables, metric, tables, now)
        findings += sensor.findings([limit for limit in limits if limit.metric == metric])
    if findings:
        update_alerts(chart, findings, now)


@dataclass(frozen=True)
class _Sensor:
    wearables: WearableConnector
    metric: Metric
    tables: Tables
    now: datetime

    def findings(self, limits: list[Limit]) -> Iterator[Finding]:
        rules, fresh_since = self.tables[WEARABLE_ALERTS], self.tables[ALERTING].vitals_fresh_since(self.now)
        readings = self.wearables.readings(self.metric, self.now - timedelta(hours=rules.silent_hours))
        good = [reading for reading in readings if rules.is_good(self.metric, reading)]
        if not good:
            yield from self._silence()
        for device in dict.fromkeys(reading.device for reading in good):
            own = [reading for reading in good if reading.device == device]
            for limit in limits:
                for stretch in rules.stretches(limit, own):
                    if stretch[-1].at >= fresh_since and not (limit.unless_walking and self._was_walking(stretch)):
                        yield self._finding(limit, stretch, own)

    def _was_walking(self, stretch: list[Reading]) -> bool:
        start, end = stretch[0].at, stretch[-1].at
        steps = sum(reading.value for reading in self.wearables.readings("steps", start) if reading.at <= end)
        return steps >= WALKING_STEPS_A_MINUTE * ((end - start) / timedelta(minutes=1))

    def _finding(self, limit: Limit, stretch: list[Reading], own: list[Reading]) -> Finding:
        """`own` is all of the device's good readings, among which the stretch lies."""
        is_over, recoveries = stretch[-1] is not own[-1], self.tables[WEARABLE_ALERTS].recoveries(limit, own)
        start, end = (reading.at.astimezone(self.now.tzinfo) for reading in (stretch[0], stretch[-1]))
        side, worst = ("above", max) if limit.below is None else ("below", min)
        unit, minutes = UNITS[self.metric], (end - start) // timedelta(minutes=1)
        title = f"{limit.rule.capitalize()}: {side} {abs(limit.severity)} {unit} for {minutes} min"
        text = (
            f"{title} from {start:%Y-%m-%d %H:%M %z}, at worst {worst(each.value for each in stretch)} {unit}, in "
            f"{len(stretch)} readings of {stretch[0].device or 'a wearable'} ({self.tables[WEARABLE_ALERTS].source})."
        )
        line = Line(text + " It has since recovered." * is_over, tuple(dict.fromkeys(r.citation for r in stretch))[-5:])
        priority = "urgent" if is_over and limit.priority == "emergency" else limit.priority
        episode_start = max(
            [self.tables[ALERTING].vital_episode_start(start), *(at for at in recoveries if at < start)]
        )
        return Finding(limit.rule, title, line, priority, side, limit.severity, start, episode_start, until=end)

    def _silence(self) -> Iterator[Finding]:
        rules, name = self.tables[WEARABLE_ALERTS], self.metric.replace("_", " ")
        days = self.wearables.daily(self.metric, self.now.date() - timedelta(weeks=1))
        if any(day.count >= rules.regular_readings_a_day for day in days):
            last, title = datetime.combine(days[-1].day, time(), self.now.tzinfo), f"Sensor silent: {name}"
            text = f"No usable {name} for {rules.silent_hours:g} hours; the last was on {days[-1].day}."
            line = Line(f"{text} Check the device: the patient is not being monitored.", days[-1].citations[-1:])
            yield Finding(
                silence_rule(self.metric), title, line, "routine", "silence", Decimal(0), last, last, until=last
            )
