"""The table of critical laboratory limits, and which limit a value breaches."""

from decimal import Decimal
from importlib.resources import files

import msgspec

from connectors.contracts import LabResult, Quantity


class CriticalLimits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    loinc: tuple[str, ...]
    unit: str
    units: dict[str, Decimal]
    source: str
    below: Decimal | None = None
    above: Decimal | None = None
    at_or_below: Decimal | None = None
    at_or_above: Decimal | None = None

    def knows_unit(self, quantity: Quantity) -> bool:
        return quantity.unit.lower() in self.units

    def breach(self, quantity: Quantity) -> str | None:
        """The limit that the whole range of the value lies beyond. An unknown unit is read as the table's own."""
        scale = self.units.get(quantity.unit.lower(), Decimal(1))
        value, comparator = quantity.value, quantity.comparator
        for words, limit, sign, includes_limit in (
            ("below", self.below, -1, comparator == "<"),
            ("at or below", self.at_or_below, -1, True),
            ("above", self.above, 1, comparator == ">"),
            ("at or above", self.at_or_above, 1, True),
        ):
            if limit is None or comparator.startswith("<" if sign > 0 else ">"):
                continue
            side = value.compare(limit * scale)
            if side == sign or (side == 0 and includes_limit):
                return f"{words} the critical limit of {limit} {self.unit}".rstrip()
        return None


LIMITS = msgspec.toml.decode(
    (files("skills") / "tables/critical_limits.toml").read_bytes(), type=dict[str, CriticalLimits]
)
_LIMITS_BY_LOINC = {code: limits for limits in LIMITS.values() for code in limits.loinc}


def limits_for(result: LabResult) -> CriticalLimits | None:
    return next((_LIMITS_BY_LOINC[code] for code in result.loinc if code in _LIMITS_BY_LOINC), None)


def rule_for(test: str) -> str:
    """What alerts about a test are keyed by."""
    return f"critical {test}"


def limits_of_rule(rule: str) -> CriticalLimits | None:
    return next((limits for limits in LIMITS.values() if rule == rule_for(limits.name)), None)
