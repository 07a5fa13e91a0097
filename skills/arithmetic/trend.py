"""Whether a series of daily values is going anywhere."""

from collections.abc import Mapping
from datetime import date
from math import sqrt
from statistics import fmean, linear_regression
from typing import Literal, NamedTuple

from msgspec import Struct

from skills.tables import Table

Direction = Literal["rising", "falling", "no clear trend"]


class Fit(NamedTuple):
    direction: Direction
    change_a_day: float
    days: int


class TrendTable(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    fewest_days: int
    standard_errors: float
    change_percent: float
    least_change: dict[str, float]

    def __post_init__(self) -> None:
        if self.fewest_days < 3:
            raise ValueError("a line through fewer than three days has no standard error")

    def fit(self, series: Mapping[date, float], measure: str) -> Fit:
        days, values = [(day - min(series)).days for day in series], list(series.values())
        slope, start = linear_regression(days, values)
        scatter = sum((value - start - slope * day) ** 2 for day, value in zip(days, values, strict=True))
        middle = fmean(days)
        error = sqrt(scatter / (len(days) - 2) / sum((day - middle) ** 2 for day in days))
        least = self.least_change.get(measure, abs(start) * self.change_percent / 100)
        is_clear = abs(slope) > self.standard_errors * error and abs(slope) * max(days) >= least
        return Fit(("rising" if slope > 0 else "falling") if is_clear else "no clear trend", slope, max(days))


TRENDS = Table("trends", TrendTable)
