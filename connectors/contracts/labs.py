"""Laboratory results and bedside vital signs."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Protocol

from msgspec import Struct

from connectors.contracts.patient import Circumstance
from fhir_mapping.pages.model import Citation, Line


class Quantity(Struct, frozen=True):
    value: Decimal
    unit: str
    comparator: str = ""


class Analyte(Struct, frozen=True, forbid_unknown_fields=True):
    """One thing that is measured: the codes that it comes under, and how its values reach one unit."""

    name: str
    loinc: frozenset[str]
    unit: str
    units: dict[str, Decimal] = {}
    """For each spelling in lower case, how much of that unit makes one of `unit`."""
    zeros: dict[str, Decimal] = {}
    """For a unit whose scale starts elsewhere, what it reads when `unit` reads 0."""
    implied_units: dict[str, tuple[str, ...]] = {}
    """For a code, what a number without a unit is in: the first of these that makes it possible."""
    words: dict[str, Decimal] = {}
    """Answers that are not numbers, in lower case."""
    panels: frozenset[str] = frozenset()
    """The codes of results that may hold it as a component."""
    possible: tuple[Decimal, Decimal] | None = None
    """Outside this range a value is a fault of the sensor or the keyboard."""

    def convert(self, value: Decimal, unit: str) -> Decimal | None:
        spelling = unit.lower()
        scale = self.units.get(spelling, Decimal(1) if spelling == self.unit.lower() else None)
        return (value - self.zeros.get(spelling, 0)) / scale if scale else None

    def value_of(self, sent: Quantity, codes: Iterable[str]) -> Decimal | None:
        implied = () if sent.unit else (unit for code in codes for unit in self.implied_units.get(code, ()))
        values = (self.convert(sent.value, unit) for unit in (*implied, sent.unit))
        return next((value for value in values if value is not None and self._is_possible(value)), None)

    def _is_possible(self, value: Decimal) -> bool:
        return self.possible is None or self.possible[0] <= value <= self.possible[1]


class Measurement(Struct, frozen=True):
    """One value of a known analyte."""

    citation: Citation
    analyte: str
    at: datetime | None
    value: Decimal | None
    """In the analyte's unit. None if it cannot be converted, or cannot be true."""
    sent: Quantity | None
    text: str
    """Its name, value and time, as they were sent."""

    @property
    def line(self) -> Line:
        return Line(self.text, (self.citation,))

    @property
    def is_exact(self) -> bool:
        """Whether it is one usable number, and not a bound such as `>60`."""
        return self.value is not None and not (self.sent and self.sent.comparator)


class LabResult(Struct, frozen=True):
    citation: Citation
    name: str
    loinc: tuple[str, ...]
    quantity: Quantity | None
    reported: str
    """The value and its unit as the laboratory gave them, numeric or not."""
    flags: tuple[str, ...]
    """The sender's interpretation codes, such as HH, its components' too."""
    collected: datetime | None
    collected_text: str
    """The same time on the sender's clock, and no more exactly than it was given."""
    issued: datetime | None
    measurements: tuple[Measurement, ...] = ()
    """Those of its values that are of a known analyte. A blood pressure has two."""

    @property
    def line(self) -> Line:
        collected = f"collected {self.collected_text}" if self.collected_text else "undated"
        return Line(f"{self.name} {self.reported}, {collected}", (self.citation,))


class LabArrival(Struct, frozen=True):
    """Results that reached the gateway together."""

    results: tuple[LabResult, ...]
    at: datetime
    is_live: bool
    """Whether they came on a live feed, rather than from a file or a first pull."""
    restated: tuple[Citation, ...] = ()
    """Those whose value and flags the chart already had, in an earlier version."""


class LabConnector(Protocol):
    """Retracted and cancelled results are always left out."""

    def arrival(self) -> LabArrival:
        """The results that woke this run."""

    def latest(self, loinc: tuple[str, ...], count: int) -> list[LabResult]:
        """The newest results with any of these codes, newest first."""

    def measurements(self, analytes: tuple[str, ...], since: datetime) -> list[Measurement]:
        """Values of entries of the `analytes` table, newest first, from at most the newest 5,000 results."""

    def standing(self, citations: tuple[Citation, ...]) -> list[LabResult]:
        """The present versions of results that were cited earlier."""

    def circumstances(self) -> list[Circumstance]:
        """Current problems, goals and orders, and the last two weeks' procedures."""

    def refresh(self) -> bool:
        """Pull this patient afresh from the chart's FHIR servers. Whether there was one, and each gave everything."""
