"""Symptoms and doses, as patients report them and as FHIR."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from fhir_mapping.exact_json import Json
from fhir_mapping.placement import HOME_CATEGORY, HOME_SERIES, REPORTED
from fhir_mapping.wording import LOINC, one_line

SYMPTOMS = "symptoms"

_Time = Annotated[datetime, Meta(tz=True, description="With its offset from UTC.")]
_Text = Annotated[str, Meta(max_length=1000, pattern=r"\w")]


class SymptomReport(Struct, frozen=True, forbid_unknown_fields=True):
    """A symptom. The same text and time again is the same report, and can correct its severity."""

    at: _Time
    text: _Text
    severity: Annotated[int, Meta(ge=0, le=10)] | None = None

    @property
    def name(self) -> str:
        return one_line(self.text)

    def resource(self, id: str, subject: str) -> Json:
        codings = [{"system": LOINC, "code": "75325-1"}, {"system": HOME_SERIES, "code": SYMPTOMS}]
        severity = {"component": [{"code": {"text": "Severity, 0 to 10"}, "valueInteger": self.severity}]}
        return {
            "resourceType": "Observation",
            "id": id,
            "status": "final",
            "category": [{"coding": [{"system": HOME_CATEGORY, "code": REPORTED}]}],
            "code": {"coding": codings, "text": "Symptom reported by the patient"},
            "subject": {"reference": subject},
            "effectiveDateTime": self.at.isoformat(),
            "performer": [_the_patient(subject)],
            "valueString": self.name,
            **({} if self.severity is None else severity),
        }


class DoseReport(Struct, frozen=True, forbid_unknown_fields=True):
    """A dose taken or missed. The same medication and time again is the same dose, and can correct it."""

    at: _Time
    medication: _Text
    taken: bool
    order: Annotated[str, Meta(max_length=300, description="The id of a MedicationRequest in the chart.")] = ""
    reason: Annotated[str, Meta(max_length=1000, description="Why it was missed.")] = ""

    def __post_init__(self) -> None:
        if self.taken and self.reason:
            raise ValueError("`reason` is for a dose that was not taken")

    @property
    def name(self) -> str:
        return one_line(self.medication)

    @property
    def order_id(self) -> str:
        return self.order.removeprefix("MedicationRequest/")

    def resource(self, id: str, subject: str) -> Json:
        request = {"reference": f"MedicationRequest/{self.order_id}", "display": self.name}
        return {
            "resourceType": "MedicationAdministration",
            "id": id,
            "status": "completed" if self.taken else "not-done",
            **({"statusReason": [{"text": reason}]} if (reason := one_line(self.reason)) else {}),
            "medicationCodeableConcept": {"text": self.name},
            "subject": {"reference": subject},
            "effectiveDateTime": self.at.isoformat(),
            "performer": [{"actor": _the_patient(subject)}],
            **({"request": request} if self.order else {}),
        }


def symptom_in(observation: Json) -> SymptomReport:
    severity = next((each["valueInteger"] for each in observation.get("component", ())), None)
    return SymptomReport(datetime.fromisoformat(observation["effectiveDateTime"]), observation["valueString"], severity)


def _the_patient(subject: str) -> Json:
    return {"reference": subject, "display": "the patient"}
