"""NEWS2 from whatever vital signs are at hand. The screen at commit and the patient's agent share this rule."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import groupby

from connectors.contracts import Citation, Demographics, LabArrival, Line, Measurement
from skills.alerts.policy import ALERTING
from skills.arithmetic.news2 import NEWS2
from skills.circumstances import Circumstances
from skills.contract import Finding
from skills.tables import Tables

RULE = "NEWS2"
PARAMETERS = {
    "respiratory_rate": "respirations",
    "oxygen_saturation": "oxygen saturation",
    "oxygen_flow": "air or oxygen",
    "oxygen_concentration": "air or oxygen",
    "systolic_pressure": "systolic pressure",
    "heart_rate": "pulse",
    "consciousness": "consciousness",
    "temperature": "temperature",
}
VITAL_SIGNS = (*PARAMETERS, "diastolic_pressure")
CLOCK_DRIFT = timedelta(minutes=5)


@dataclass(frozen=True)
class Score:
    points: dict[Measurement, int]
    on_scale_2: bool
    unreadable: tuple[Measurement, ...]
    """The newest values of their parameters, which cannot be scored."""

    @property
    def total(self) -> int:
        return sum(self.points.values())

    @property
    def missing(self) -> list[str]:
        present = {PARAMETERS[measured.analyte] for measured in (*self.points, *self.unreadable)}
        return [name for name in dict.fromkeys(PARAMETERS.values()) if name not in present]

    @property
    def is_lower_bound(self) -> bool:
        return bool(self.missing or self.unreadable)

    @property
    def title(self) -> str:
        return f"NEWS2 {'at least ' * self.is_lower_bound}{self.total}"

    @property
    def caveats(self) -> str:
        missing = f" Not measured: {', '.join(self.missing)}." if self.missing else ""
        unreadable = "".join(f" Could not be scored: {each.text}." for each in self.unreadable)
        return missing + unreadable + " Saturation is on scale 2." * self.on_scale_2

    @property
    def lines(self) -> tuple[Line, ...]:
        return tuple(Line(f"{each.text}: scores {points}", (each.citation,)) for each, points in self.points.items())


def why_not_scored(patient: Demographics, circumstances: Circumstances, tables: Tables) -> str:
    if patient.is_under(years := tables[NEWS2].from_years):
        return f"NEWS2 is not for patients under {years}"
    return "NEWS2 is not for use in pregnancy" if circumstances.is_pregnant else ""


def score_of(vitals: Iterable[Measurement], on_scale_2: bool, tables: Tables, now: datetime) -> Score:
    """From the newest usable value of each parameter. Of simultaneous ones, the worst counts."""

    def points_of(chosen: Iterable[Measurement]) -> dict[str, int]:
        return tables[NEWS2].points({each.analyte: each.value for each in chosen if each.value is not None}, on_scale_2)

    def rank(measured: Measurement) -> int:
        return points_of([measured]).get(measured.analyte, -1)

    def newest(among: Iterable[Measurement]) -> list[Measurement]:
        """A value dated in the future may be hours old, so it does not displace the newest that is not."""
        ahead = now + CLOCK_DRIFT
        return list({(PARAMETERS[each.analyte], (each.at or now) > ahead): each for each in among}.values())

    ordered = sorted((each for each in vitals if each.analyte in PARAMETERS), key=lambda m: (_seconds(m), rank(m)))
    usable = newest(each for each in ordered if each.value is not None)
    worst = {PARAMETERS[each.analyte]: each for each in sorted(usable, key=rank)}
    chosen = [worst[name] for name in dict.fromkeys(PARAMETERS.values()) if name in worst]
    points, unreadable = points_of(chosen), tuple(each for each in newest(ordered) if each.value is None)
    return Score({each: points[each.analyte] for each in chosen}, on_scale_2, unreadable)


def last_recovery(vitals: Iterable[Measurement], on_scale_2: bool, tables: Tables, before: datetime) -> datetime | None:
    """When the score was last low. No value ages out here: only a newer one shows that it has mended."""
    earlier = sorted((each for each in vitals if each.at and each.at < before), key=_seconds)
    score, recovered = score_of([], on_scale_2, tables, before), None
    for at, taken in groupby(earlier, key=lambda each: each.at):
        score = score_of([*score.points, *taken], on_scale_2, tables, before)
        if score.total < tables[NEWS2].urgent_score:
            recovered = at
    return recovered


def _seconds(measured: Measurement) -> float:
    return measured.at.timestamp() if measured.at else 0


def fresh_vitals(arrival: LabArrival, tables: Tables) -> list[Measurement]:
    since = tables[ALERTING].vitals_fresh_since(arrival.at)
    vitals = (each for result in arrival.results for each in result.measurements if each.analyte in PARAMETERS)
    return [each for each in vitals if (each.at >= since if each.at else arrival.is_live)]


def early_warning(score: Score, news: Collection[Citation], tables: Tables, now: datetime) -> Finding | None:
    """Only if some of the points are `news`: a normal temperature does not raise an hour-old pulse again."""
    table = tables[NEWS2]
    scoring = {each: points for each, points in score.points.items() if points}
    if score.total < table.emergency_score or not any(each.citation in news for each in scoring):
        return None
    parts = "; ".join(f"{each.text} ({points})" for each, points in scoring.items())
    text = f"{score.title}, where {table.emergency_score} calls for the emergency team ({table.source}): {parts}."
    line = Line(text + score.caveats, tuple(dict.fromkeys(each.citation for each in score.points)))
    at = max(each.at or now for each in scoring)
    start = tables[ALERTING].vital_episode_start(at)
    return Finding(RULE, score.title, line, "emergency", "score", Decimal(score.total), at, start)
