"""What patients' own devices have measured, and what patients have reported."""

from datetime import date, datetime
from decimal import Decimal
from typing import Protocol

from msgspec import Struct

from fhir_mapping.pages.model import Citation
from fhir_mapping.wearables.metrics import UNITS, Metric

__all__ = ["UNITS", "DailyFigures", "Metric", "Reading", "Symptom", "WearableConnector"]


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
