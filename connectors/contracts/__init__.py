"""The typed values and connectors through which skills see a patient, and only the patient of their run."""

from datetime import datetime
from decimal import Decimal
from typing import Protocol

from msgspec import Struct

from connectors.contracts.wearables import UNITS, DailyFigures, Metric, Reading, Symptom, WearableConnector
from fhir_mapping.pages.model import Citation, Line, Page, heading, paragraph

__all__ = [
    "UNITS",
    "Citation",
    "DailyFigures",
    "Demographics",
    "LabArrival",
    "LabConnector",
    "LabResult",
    "Line",
    "MedicationOrder",
    "Metric",
    "Page",
    "PharmacyConnector",
    "Quantity",
    "Reading",
    "Symptom",
    "WearableConnector",
    "heading",
    "paragraph",
]


class Demographics(Struct, frozen=True):
    age_years: int | None
    is_deceased: bool


class Quantity(Struct, frozen=True):
    value: Decimal
    unit: str
    comparator: str = ""


class LabResult(Struct, frozen=True):
    citation: Citation
    name: str
    loinc: tuple[str, ...]
    quantity: Quantity | None
    reported: str
    """The value and its unit as the laboratory gave them, numeric or not."""
    flags: tuple[str, ...]
    """The sender's interpretation codes, such as HH."""
    collected: datetime | None
    collected_text: str
    """The same time on the sender's clock, and no more exactly than it was given."""
    issued: datetime | None


class LabArrival(Struct, frozen=True):
    """Results that reached the gateway together."""

    results: tuple[LabResult, ...]
    at: datetime
    is_live: bool
    """Whether they came on a live feed, rather than from a file or a first pull."""


class LabConnector(Protocol):
    def arrival(self) -> LabArrival:
        """The results that woke this run."""

    def latest(self, loinc: tuple[str, ...], count: int) -> list[LabResult]:
        """The newest results with any of these codes, newest first. Retracted ones are left out."""


class MedicationOrder(Struct, frozen=True):
    citation: Citation
    drug: str
    ordered: datetime | None


class PharmacyConnector(Protocol):
    def current_orders(self) -> list[MedicationOrder]:
        """Orders that the record does not show as ended."""
