"""The metrics that are charted: the one unit of each, and what a body can produce."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

Metric = Literal[
    "heart_rate", "resting_heart_rate", "heart_rate_variability", "respiratory_rate", "oxygen_saturation",
    "systolic_pressure", "diastolic_pressure", "temperature", "weight", "glucose", "steps", "sleep",
]  # fmt: skip


class Definition(NamedTuple):
    name: str
    loinc: str
    unit: str
    lowest: int
    highest: int
    """Far wider than any illness. They catch a wrong unit or column, not a worrying value."""
    factors: dict[str, str]
    """What to multiply by, for each spelling of a unit. The empty one is there if no other unit is in use."""
    adds_up: bool = False


def _same(*spellings: str) -> dict[str, str]:
    return dict.fromkeys(spellings, "1")


_PER_MINUTE = _same("", "/min", "1/min", "count/min", "bpm")
_BEATS = _PER_MINUTE | _same("beats/min", "beatsperminute") | {"count/s": "60"}
_BREATHS = _PER_MINUTE | _same("breaths/min", "breathsperminute", "brpm") | {"count/s": "60"}
_PRESSURE = _same("", "mmhg") | {"kpa": "7.50062"}
_FAHRENHEIT = ("f", "degf", "fahrenheit")
_DEGREES = _same("c", "cel", "degc", "celsius", "k", *_FAHRENHEIT)
_MASS = _same("kg", "kgs") | {"g": "0.001", "st": "6.35029318", "oz": "0.028349523125"}
_MASS |= dict.fromkeys(("lb", "lbs", "lb_av", "pounds"), "0.45359237")
_TIME = _same("min", "mins", "minutes") | dict.fromkeys(("h", "hr", "hrs", "hours"), "60")
_TIME |= dict.fromkeys(("s", "sec", "seconds"), str(Decimal(1) / 60))

METRICS: dict[Metric, Definition] = {
    "heart_rate": Definition("Heart rate", "8867-4", "/min", 1, 400, _BEATS),
    "resting_heart_rate": Definition("Resting heart rate", "40443-4", "/min", 1, 400, _BEATS),
    "heart_rate_variability": Definition("Heart rate variability (SDNN)", "80404-7", "ms", 0, 2000, _same("", "ms")),
    "respiratory_rate": Definition("Respiratory rate", "9279-1", "/min", 0, 200, _BREATHS),
    "oxygen_saturation": Definition(
        "Oxygen saturation", "59408-5", "%", 2, 100, _same("", "%", "percent") | {"fraction": "100"}
    ),
    "systolic_pressure": Definition("Systolic blood pressure", "8480-6", "mm[Hg]", 25, 400, _PRESSURE),
    "diastolic_pressure": Definition("Diastolic blood pressure", "8462-4", "mm[Hg]", 10, 300, _PRESSURE),
    "temperature": Definition("Body temperature", "8310-5", "Cel", 10, 50, _DEGREES),
    "weight": Definition("Weight", "29463-7", "kg", 1, 700, _MASS),
    "glucose": Definition("Glucose", "41653-7", "mg/dL", 10, 3000, _same("mg/dl") | {"mmol/l": "18.0156"}),
    "steps": Definition("Steps", "55423-8", "{steps}", 0, 300_000, _same("", "steps", "count"), adds_up=True),
    "sleep": Definition("Sleep", "93832-4", "min", 0, 1440, _TIME, adds_up=True),
}
UNITS = {metric: definition.unit for metric, definition in METRICS.items()}
"""Every value is converted to its metric's unit."""

# HealthKit writes a molar mass into the unit: mmol<180.15588>/L.
_DECORATION = re.compile(r"<[^>]*>|[\s°º\[\]{}]")


class BadReading(ValueError):
    """The cause alone. Whoever catches it knows the place."""


def unit_key(spelling: str) -> str:
    return _DECORATION.sub("", spelling).casefold()


@lru_cache(maxsize=8192)
def in_standard_unit(metric: Metric, number: str, unit: str) -> Decimal:
    definition = METRICS[metric]
    try:
        value = _converted(Decimal(number), unit, definition)
        is_possible = definition.lowest <= value <= definition.highest
    except ArithmeticError:
        raise BadReading(f"{number[:40]!r} is not a number") from None
    if not is_possible:
        possible = f"{definition.lowest} to {definition.highest} {definition.unit}"
        raise BadReading(f"{definition.name} of {number[:40]} {unit[:40]}".strip() + f" is outside {possible}")
    return value


def rounded(value: Decimal, places: int) -> Decimal:
    """Without the trailing zeros that would claim a precision."""
    return Decimal(f"{round(value, places).normalize():f}")


def _converted(value: Decimal, unit: str, definition: Definition) -> Decimal:
    if (key := unit_key(unit)) not in definition.factors:
        cause = f"{unit[:40]!r} is not a unit of it" if key else "it has no unit"
        raise BadReading(f"{definition.name}: {cause}; use one of {', '.join(filter(None, definition.factors))}")
    if key in _FAHRENHEIT:
        return rounded((value - 32) / Decimal("1.8"), 2)
    if key == "k":
        return rounded(value - Decimal("273.15"), 2)
    factor = definition.factors[key]
    return rounded(value * Decimal(factor), 6 if factor == "1" else 2)
