"""What patients' own devices have measured, and what patients have reported."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal, Protocol

from msgspec import Struct

from fhir_mapping.pages.model import Citation

Metric = Literal[
    "heart_rate", "resting_heart_rate", "heart_rate_variability", "respiratory_rate", "oxygen_saturation",
    "systolic_pressure", "diastolic_pressure", "temperature", "weight", "glucose", "steps", "sleep",
]  # fmt: skip

UNITS: dict[Metric, str] = {
    "heart_rate": "/min",
    "resting_heart_rate": "/min",
    "heart_rate_variability": "ms",
    "respiratory_rate": "/min",
    "oxygen_saturation": "%",
    "systolic_pressure": "mm[Hg]",
    "diastolic_pressure": "mm[Hg]",
    "temperature": "Cel",
    "weight": "kg",
    "glucose": "mg/dL",
    "steps": "{steps}",
    "sleep": "min",
}
"""Every value is converted to its metric's unit."""


class Reading(Struct, frozen=True):
    citation: Citation
    at: datetime
    value: Decimal
    device: str
    is_poor_signal: bool = False
    """The device itself doubted it."""


class DailyFigures(Struct, frozen=True):
    """One local day of one metric. Readings with a poor signal are left out."""

    citations: tuple[Citation, ...]
    day: date
    count: int
    low: Decimal
    mean: Decimal
    high: Decimal
    total: Decimal | None
    """For steps and sleep, with the overlap of several devices counted once."""


class Symptom(Struct, frozen=True):
    citation: Citation
    at: datetime
    text: str
    severity: int | None
    """From 0 to 10, if the patient gave one."""


class WearableConnector(Protocol):
    def readings(self, metric: Metric, since: datetime) -> list[Reading]:
        """Oldest first, and at most the newest 20,000."""

    def daily(self, metric: Metric, since: date) -> list[DailyFigures]:
        """Oldest first. A day without readings is absent, not zero."""

    def symptoms(self, since: datetime) -> list[Symptom]:
        """Oldest first."""
