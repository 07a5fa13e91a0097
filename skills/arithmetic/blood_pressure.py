"""An adult's blood pressure category."""

from decimal import Decimal

from msgspec import Struct

from skills.arithmetic.rounding import rounded
from skills.tables import Table


class Category(Struct, frozen=True, forbid_unknown_fields=True):
    systolic: int
    diastolic: int | None = None


class PressureTable(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    fewest_days: int
    latest_days: int
    lookback_days: int
    categories: dict[str, Category]

    def category(self, systolic: Decimal, diastolic: Decimal) -> str:
        reached = (
            name
            for name, lowest in self.categories.items()
            if rounded(systolic) >= lowest.systolic or (lowest.diastolic and rounded(diastolic) >= lowest.diastolic)
        )
        return next(reached, "normal")


BLOOD_PRESSURE = Table("blood_pressure", PressureTable)
