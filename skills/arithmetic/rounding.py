"""Scores are banded at their published precision, and a half goes up."""

from decimal import ROUND_HALF_UP, Decimal


def rounded(value: Decimal | float, places: int = 0) -> Decimal:
    return Decimal(str(value)).quantize(Decimal(10) ** -places, ROUND_HALF_UP)
