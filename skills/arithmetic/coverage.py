"""The proportion of days that dispensed supplies cover."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple


class Fill(NamedTuple):
    day: date
    days_supply: int
    ingredient: str


def days_covered(fills: Sequence[Fill], period_end: date) -> tuple[int, int]:
    """The days covered, and all the days from the first fill to the period's end."""
    covered: set[int] = set()
    runs_out: dict[str, int] = {}
    after_period = period_end.toordinal() + 1
    for day, days_supply, ingredient in sorted(fills):
        # An early refill is started when the last runs out. Another drug of the class is started at once.
        start = max(day.toordinal(), runs_out.get(ingredient, 0))
        runs_out[ingredient] = start + days_supply
        covered.update(range(start, min(start + days_supply, after_period)))
    return len(covered), after_period - min(fills).day.toordinal()
