"""A proposed level of triage. Each step can only make it more urgent."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from connectors.contracts import Demographics, Measurement
from skills.tables import Table

LEVELS = {1: "immediate", 2: "high risk", 3: "urgent", 4: "less urgent", 5: "not urgent"}
_NEEDED = {"heart_rate": "pulse", "respiratory_rate": "respirations", "oxygen_saturation": "oxygen saturation"}


class Complaint(Struct, frozen=True, forbid_unknown_fields=True):
    named: str
    level: int
    history: str = ""
    suits: str = ""


class Ranges(Struct, frozen=True, forbid_unknown_fields=True):
    safe: dict[str, tuple[Decimal, Decimal]]
    immediate_below: dict[str, Decimal] = {}
    under_days: int = 0

    def level_of(self, analyte: str, value: Decimal) -> int | None:
        low, high = self.safe.get(analyte, (value, value))
        return 1 if value < self.immediate_below.get(analyte, value) else None if low <= value <= high else 2


class Arrival(NamedTuple):
    patient: Demographics
    complaints: list[str]
    worst_pain: int
    vitals: Mapping[str, Measurement]
    """The newest usable value of each."""
    history: str
    is_pregnant: bool = False


class Reason(NamedTuple):
    level: int
    text: str
    suits: str = ""
    is_provisional: bool = False


class TriageTable(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    severe_pain: int
    infant_days: int
    unknown_level: int
    unresponsive: str
    denial: str
    filler: str
    all_ages: Ranges
    infants: Ranges
    in_pregnancy: Ranges
    bands: tuple[Ranges, ...]
    complaints: dict[str, Complaint]

    def reasons(self, arrival: Arrival) -> list[Reason]:
        """The most urgent first. It is never empty."""
        found = [*self._complained_of(arrival), *self._measured(arrival), *self._unmeasured(arrival)]
        if arrival.worst_pain >= self.severe_pain:
            found.append(Reason(2, f"A symptom is rated {arrival.worst_pain} out of 10"))
        return sorted(dict.fromkeys(found), key=lambda reason: (reason.level, reason.is_provisional))

    def _complained_of(self, arrival: Arrival) -> Iterator[Reason]:
        """Each complaint is judged alone, so that a mild one cannot speak for one that is not understood."""
        history = arrival.history + " (pregnant)" * arrival.is_pregnant + " (infant)" * self._is_infant(arrival)
        for told in arrival.complaints or [""]:
            matching = [
                Reason(each.level, f"Complaint: {name}", each.suits)
                for name, each in self.complaints.items()
                if self._affirms(told, each)
                and re.search(each.history, history, re.I)
                and (each.level <= self.unknown_level or self._is_all_of(told, each))
            ]
            doubt = "A complaint is not on the list" if told else "No complaint is recorded"
            yield from matching or [Reason(self.unknown_level, doubt, is_provisional=True)]

    def _is_all_of(self, told: str, complaint: Complaint) -> bool:
        rest = re.findall(r"[^\W\d_]+", re.sub(complaint.named, " ", told, flags=re.I).lower())
        return set(rest) <= set(self.filler.split())

    def _affirms(self, told: str, complaint: Complaint) -> bool:
        mentions = re.finditer(complaint.named, told, re.I)
        return any(
            not re.search(self.denial, told[max(each.start() - 80, 0) : each.start()], re.I) for each in mentions
        )

    def _measured(self, arrival: Arrival) -> Iterator[Reason]:
        age = arrival.patient.age_days
        band = next((each for each in self.bands if age is not None and age < each.under_days), self.bands[-1])
        ranges = [
            self.all_ages,
            band,
            *[self.infants] * self._is_infant(arrival),
            *[self.in_pregnancy] * arrival.is_pregnant,
        ]
        for analyte, measured in arrival.vitals.items():
            levels = [level for each in ranges if (level := each.level_of(analyte, measured.value or Decimal(0)))]
            is_unresponsive = analyte == "consciousness" and re.search(self.unresponsive, measured.text, re.I)
            if levels:
                yield Reason(1 if is_unresponsive else min(levels), measured.text)

    def _unmeasured(self, arrival: Arrival) -> Iterator[Reason]:
        needed = _NEEDED | ({"temperature": "temperature"} if self._is_infant(arrival) else {})
        if missing := [name for analyte, name in needed.items() if analyte not in arrival.vitals]:
            yield Reason(self.unknown_level, f"Not yet measured: {', '.join(missing)}", is_provisional=True)

    def _is_infant(self, arrival: Arrival) -> bool:
        return arrival.patient.age_days is not None and arrival.patient.age_days <= self.infant_days


TRIAGE = Table("triage", TriageTable)
