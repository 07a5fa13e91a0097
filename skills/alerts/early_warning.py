"""NEWS2 from whatever vital signs are at hand. The screen at commit and the patient's agent share this rule."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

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


@dataclass(frozen=True)
class Score:
    points: dict[Measurement, int]
    on_scale_2: bool

    @property
    def total(self) -> int:
        return sum(self.points.values())

    @property
    def missing(self) -> list[str]:
        present = {PARAMETERS[measured.analyte] for measured in self.points}
        return [name for name in dict.fromkeys(PARAMETERS.values()) if name not in present]

    @property
    def title(self) -> str:
        return f"NEWS2 {'at least ' * bool(self.missing)}{self.total}"

    @property
    def caveats(self) -> str:
        missing = f" Not measured: {', '.join(self.missing)}." if self.missing else ""
        return missing + " Saturation is on scale 2." * self.on_scale_2

    @property
    def lines(self) -> tuple[Line, ...]:
        return tuple(Line(f"{each.text}: scores {points}", (each.citation,)) for each, points in self.points.items())


def why_not_scored(patient: Demographics, circumstances: Circumstances, tables: Tables) -> str:
    if patient.is_under(years := tables[NEWS2].from_years):
        return f"NEWS2 is not for patients under {years}"
    return "NEWS2 is not for use in pregnancy" if circumstances.is_pregnant else ""


def score_of(vitals: Iterable[Measurement], on_scale_2: bool, tables: Tables) -> Score:
    """From the newest usable value of each parameter. Of simultaneous ones, the worst counts."""

    def points_of(chosen: Iterable[Measurement]) -> dict[str, int]:
        return tables[NEWS2].points({each.analyte: each.value for each in chosen if each.value is not None}, on_scale_2)

    usable = [each for each in vitals if each.analyte in PARAMETERS and each.value is not None]
    usable.sort(key=lambda each: (each.at.timestamp() if each.at else 0, points_of([each])[each.analyte]))
    newest = {PARAMETERS[each.analyte]: each for each in usable}
    chosen = [newest[name] for name in dict.fromkeys(PARAMETERS.values()) if name in newest]
    points = points_of(chosen)
    return Score({each: points[each.analyte] for each in chosen}, on_scale_2)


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
