"""Where a resource stands in a chart: its document, its section there, its label and its clinical time."""

from typing import Any, NamedTuple

from fhir_mapping.exact_json import Json
from fhir_mapping.times import sortable
from fhir_mapping.wording import LOINC, codes, concept_text, one_line, slug

DOCUMENT_OF_TYPE = {
    "Patient": "demographics",
    "RelatedPerson": "demographics",
    "Condition": "problems",
    "AllergyIntolerance": "allergies",
    "MedicationRequest": "medications",
    "MedicationStatement": "medications",
    "MedicationDispense": "medications",
    "MedicationAdministration": "medications",
    "Observation": "observations",
    "DiagnosticReport": "reports",
    "ImagingStudy": "reports",
    "Specimen": "reports",
    "DocumentReference": "notes",
    "Encounter": "encounters",
    "Procedure": "procedures",
    "Immunization": "immunizations",
    "Appointment": "care",
    "CarePlan": "care",
    "CareTeam": "care",
    "Device": "care",
    "Goal": "care",
    "ServiceRequest": "care",
    "Account": "billing",
    "Claim": "billing",
    "Coverage": "billing",
    "ExplanationOfBenefit": "billing",
}
DOCUMENT_OF_CATEGORY = {"laboratory": "labs", "vital-signs": "vitals"}
SERIES_DOCUMENTS = ("labs", "vitals", "observations")

# The first of these that a resource has is the one that counts.
TIME_FIELDS = (
    *("effectiveDateTime", "effectiveInstant", "effectivePeriod", "onsetDateTime", "onsetPeriod", "authoredOn"),
    *("performedDateTime", "performedPeriod", "occurrenceDateTime", "whenHandedOver", "period", "start", "started"),
    *("date", "recordedDate", "dateAsserted", "issued", "created", "recorded"),
)
LABEL_FIELDS = ("code", "medicationCodeableConcept", "vaccineCode", "type", "description", "category")
STATUS_FIELDS = ("status", "clinicalStatus", "verificationStatus", "abatementDateTime")

RETRACTED = "retracted"
_RETRACTED_STATUSES = {"entered-in-error", "refuted"}
_ENDED_STATUSES = {"inactive", "resolved", "remission", "completed", "stopped", "cancelled", "not-taken"}
_LISTED_AS_CURRENT = {"Condition", "AllergyIntolerance", "MedicationRequest", "MedicationStatement"}


class Placement(NamedTuple):
    document: str
    section: str
    label: str
    at: str


def place(resource: Json) -> Placement:
    document = _document(resource)
    label = one_line(label_of(resource))[:200]
    at = sortable(time_of(resource))
    return Placement(document, _section(resource, document, label, at), label, at)


def label_of(resource: Json) -> str:
    # An order that names its drug by reference has no label; its category would pass for one.
    return "" if "medicationReference" in resource else concept_text(_first(resource, LABEL_FIELDS))


def time_of(resource: Json) -> str:
    time = _first(resource, TIME_FIELDS)
    if isinstance(time, dict):
        time = time.get("start") or time.get("end")
    return time if isinstance(time, str) else ""


def is_deleted(resource: Json) -> bool:
    """Whether this is the tombstone of a resource that its source has deleted."""
    tags = resource.get("meta", {}).get("tag")
    return isinstance(tags, list) and "deleted" in codes({"coding": tags})


def _first(resource: Json, fields: tuple[str, ...]) -> Any:
    for field in fields:
        if field in resource:
            return resource[field]
    return None


def _document(resource: Json) -> str:
    if resource["resourceType"] != "Observation":
        return DOCUMENT_OF_TYPE.get(resource["resourceType"], "other")
    categories = codes(resource.get("category"))
    return next((DOCUMENT_OF_CATEGORY[code] for code in categories if code in DOCUMENT_OF_CATEGORY), "observations")


def _section(resource: Json, document: str, label: str, at: str) -> str:
    statuses = {resource.get("status")}
    if document in ("problems", "allergies"):
        statuses.update(codes([resource.get("clinicalStatus"), resource.get("verificationStatus")]))
    if statuses & _RETRACTED_STATUSES or is_deleted(resource):
        return RETRACTED
    if document in SERIES_DOCUMENTS:
        loinc = codes(resource.get("code"), LOINC)
        return one_line(loinc[0])[:40] if loinc else label.casefold() or "unnamed"
    if document in ("notes", "encounters"):
        return at[:4] or "undated"
    if resource["resourceType"] in _LISTED_AS_CURRENT:
        # Without a status nobody has said that it ended, so it stays in view.
        return "past" if statuses & _ENDED_STATUSES or "abatementDateTime" in resource else "current"
    return slug(resource["resourceType"])
