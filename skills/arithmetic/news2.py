"""The National Early Warning Score 2."""

from bisect import bisect_left
from collections.abc import Mapping
from decimal import Decimal

from msgspec import Struct

from skills.arithmetic.rounding import rounded
from skills.tables import Table

AIR_PERCENT = 21
HIGHEST_POINTS = 3


class Bands(Struct, frozen=True, forbid_unknown_fields=True):
    edges: list[Decimal]
    points: list[int]

    def __post_init__(self) -> None:
        if len(self.points) != len(self.edges) + 1 or self.edges != sorted(self.edges):
            raise ValueError("the edges must rise, and be one fewer than the points")

    def score(self, value: Decimal, places: int = 0) -> int:
        return self.points[bisect_left(self.edges, rounded(value, places))]


class News2Table(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    from_years: int
    emergency_score: int
    urgent_score: int
    oxygen_points: int
    not_alert_points: int
    respiratory_rate: Bands
    saturation: Bands
    saturation_scale_2_on_air: Bands
    saturation_scale_2_on_oxygen: Bands
    systolic_pressure: Bands
    heart_rate: Bands
    temperature: Bands

    def points(self, values: Mapping[str, Decimal], on_scale_2: bool) -> dict[str, int]:
        """The points of each value, by analyte. At most one of the values may be of the oxygen given."""
        on_oxygen = values.get("oxygen_flow", 0) > 0 or values.get("oxygen_concentration", 0) > AIR_PERCENT
        scale_2 = self.saturation_scale_2_on_oxygen if on_oxygen else self.saturation_scale_2_on_air

        def score(analyte: str, value: Decimal) -> int:
            match analyte:
                case "oxygen_flow" | "oxygen_concentration":
                    return self.oxygen_points * on_oxygen
                case "consciousness":
                    return self.not_alert_points * bool(value)
                case "oxygen_saturation":
                    return (scale_2 if on_scale_2 else self.saturation).score(value)
                case "temperature":
                    return self.temperature.score(value, places=1)
            bands: Bands = getattr(self, analyte)
            return bands.score(value)

        return {analyte: score(analyte, value) for analyte, value in values.items()}

    def response(self, points: list[int]) -> str:
        if sum(points) >= self.emergency_score:
            return "emergency team, continuous monitoring"
        if sum(points) >= self.urgent_score:
            return "urgent assessment, hourly observations"
        if HIGHEST_POINTS in points:
            return "urgent ward review, hourly observations"
        return "nurse assessment, observations every 4 to 6 hours" if any(points) else "routine, 12-hourly observations"


NEWS2 = Table("news2", News2Table)
