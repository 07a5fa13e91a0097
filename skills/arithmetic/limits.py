"""Critical laboratory limits, and which one a value breaches."""

from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from connectors.contracts import Analyte, Demographics
from skills.tables import Table

ADULT_YEARS = 18


class Breach(NamedTuple):
    is_high: bool
    text: str


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    below: Decimal | None = None
    above: Decimal | None = None
    at_or_below: Decimal | None = None
    at_or_above: Decimal | None = None
    unit: str | None = None
    from_days: int = 0
    children: dict[str, Limits] = {}

    def for_age(self, patient: Demographics) -> Limits | None:
        if not patient.is_under(ADULT_YEARS):
            return self
        reached = (band for band in self.children.values() if band.from_days <= max(patient.age_days or 0, 0))
        return max(reached, key=lambda band: band.from_days, default=None)

    def breach(self, value: Decimal, comparator: str, analyte: Analyte) -> Breach | None:
        """The limit that the whole range of a value such as `>7.0` lies beyond. Nothing is rounded."""
        unit = analyte.unit if self.unit is None else self.unit
        for words, limit, is_high, includes_limit in (
            ("below", self.below, False, comparator == "<"),
            ("at or below", self.at_or_below, False, True),
            ("above", self.above, True, comparator == ">"),
            ("at or above", self.at_or_above, True, True),
        ):
            edge = None if limit is None else analyte.convert(limit, unit)
            if edge is None or comparator.startswith("<" if is_high else ">"):
                continue
            if includes_limit if value == edge else (value > edge) == is_high:
                return Breach(is_high, f"{words} the critical limit of {limit} {unit}".rstrip())
        return None


ANALYTES = Table("analytes", dict[str, Analyte])
CRITICAL_LIMITS = Table("critical_limits", dict[str, Limits])
