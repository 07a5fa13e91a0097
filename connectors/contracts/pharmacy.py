"""What was ordered, dispensed and taken."""

from datetime import datetime
from typing import Protocol

from msgspec import Struct

from fhir_mapping.pages.model import Citation


class MedicationOrder(Struct, frozen=True):
    citation: Citation
    drug: str
    ordered: datetime | None
    status: str = "active"
    doses_per_day: float | None = None
    is_as_needed: bool = False


class Dispense(Struct, frozen=True):
    citation: Citation
    drug: str
    at: datetime
    days_supply: int | None
    order: str = ""
    """The id of the order that it fills, if it names one."""


class Dose(Struct, frozen=True):
    """One that staff gave or withheld, or that the patient confirmed or missed."""

    citation: Citation
    drug: str
    at: datetime
    was_taken: bool
    is_patient_reported: bool
    order: str = ""
    reason: str = ""
    """Why it was not taken."""


class PharmacyConnector(Protocol):
    def current_orders(self) -> list[MedicationOrder]:
        """Orders that the record does not show as ended."""

    def dispenses(self, since: datetime) -> list[Dispense]:
        """Those that were handed over, newest first."""

    def doses(self, since: datetime) -> list[Dose]:
        """Newest first."""

    def refresh(self) -> bool:
        """Pull this patient afresh from the chart's FHIR servers. Whether there was one, and each gave everything."""
