"""A proposed level of triage. Each step can only make it more urgent."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from connectors.contracts import Demographics, Measurement
from skills.tables import Table

LEVELS = {1: "immediate", 2: "high risk", 3: "urgent", 4: "less urgent", 5: "not urgent"}
_ADULT_VITALS_YEARS = 16
_NEEDED = {"heart_rate": "pulse", "respiratory_rate": "respirations", "oxygen_saturation": "oxygen saturation"}


class Complaint(Struct, frozen=True, forbid_unknown_fields=True):
    named: str
    level: int
    history: str = ""
    suits: str = ""


class Danger(Struct, frozen=True, forbid_unknown_fields=True):
    under_days: int
    pulse: int
    respirations: int


class Arrival(NamedTuple):
    patient: Demographics
    complaints: list[str]
    worst_pain: int
    vitals: Mapping[str, Measurement]
    """The newest usable value of each."""
    history: str


class Reason(NamedTuple):
    level: int
    text: str
    suits: str = ""
    is_provisional: bool = False


class TriageTable(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    severe_pain: int
    saturation_below: int
    fever_above: Decimal
    infant_days: int
    unknown_level: int
    unresponsive: str
    denial: str
    danger: tuple[Danger, ...]
    immediate_below: dict[str, int]
    complaints: dict[str, Complaint]

    def reasons(self, arrival: Arrival) -> list[Reason]:
        """The most urgent first. It is never empty."""
        found = [*self._complained_of(arrival), *self._measured(arrival), *self._unmeasured(arrival)]
        if arrival.worst_pain >= self.severe_pain:
            found.append(Reason(2, f"A symptom is rated {arrival.worst_pain} out of 10"))
        return sorted(dict.fromkeys(found), key=lambda reason: (reason.level, reason.is_provisional))

    def _complained_of(self, arrival: Arrival) -> Iterator[Reason]:
        """Each complaint is judged alone, so that a mild one cannot speak for one that is not understood."""
        for told in arrival.complaints or [""]:
            matching = [
                Reason(each.level, f"Complaint: {name}", each.suits)
                for name, each in self.complaints.items()
                if self._affirms(told, each) and re.search(each.history, arrival.history, re.I)
            ]
            doubt = "A complaint is not on the list" if told else "No complaint is recorded"
            yield from matching or [Reason(self.unknown_level, doubt, is_provisional=True)]

    def _affirms(self, told: str, complaint: Complaint) -> bool:
        mentions = re.finditer(complaint.named, told, re.I)
        return any(
            not re.search(self.denial, told[max(each.start() - 80, 0) : each.start()], re.I) for each in mentions
        )

    def _measured(self, arrival: Arrival) -> Iterator[Reason]:
        for analyte, measured in arrival.vitals.items():
            if self._is_immediate(measured, arrival.patient):
                yield Reason(1, measured.text)
            elif self._is_dangerous(analyte, measured.value or Decimal(0), arrival.patient):
                yield Reason(2, measured.text)

    def _unmeasured(self, arrival: Arrival) -> Iterator[Reason]:
        if missing := [name for analyte, name in _NEEDED.items() if analyte not in arrival.vitals]:
            yield Reason(self.unknown_level, f"Not yet measured: {', '.join(missing)}", is_provisional=True)

    def _is_immediate(self, measured: Measurement, patient: Demographics) -> bool:
        if measured.analyte == "consciousness":
            return bool(measured.value and re.search(self.unresponsive, measured.text, re.I))
        applies = measured.analyte == "oxygen_saturation" or not patient.is_under(_ADULT_VITALS_YEARS)
        return applies and (measured.value or 0) < self.immediate_below.get(measured.analyte, 0)

    def _is_dangerous(self, analyte: str, value: Decimal, patient: Demographics) -> bool:
        age = patient.age_days
        band = next((each for each in self.danger if age is not None and age < each.under_days), self.danger[-1])
        return {
            "heart_rate": value > band.pulse,
            "respiratory_rate": value > band.respirations,
            "oxygen_saturation": value < self.saturation_below,
            "temperature": age is not None and age <= self.infant_days and value > self.fever_above,
            "consciousness": value > 0,
        }.get(analyte, False)


TRIAGE = Table("triage", TriageTable)
