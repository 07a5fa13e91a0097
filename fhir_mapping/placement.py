"""Where a resource stands in a chart: its document, its section there, its label and its clinical time."""

from typing import Any, NamedTuple

from fhir_mapping.exact_json import Json
from fhir_mapping.times import sortable
from fhir_mapping.wording import LOINC, codes, concept_text, one_line, spaced

RETRACTED = "retracted"
NOT_PULLED = "not-pulled"
SERIES_DOCUMENTS = ("labs", "vitals", "observations")
# What patients measure and report at home is kept apart from those, under code systems of our own.
WEARABLES, REPORTED = "wearables", "reported"
HOME_CATEGORY, HOME_SERIES = "urn:chartgate:home-category", "urn:chartgate:home-series"
PATIENT_SOURCE = "patient"
"""What patients send. Each record of it stays with the one that its `patient` names, and has no say in who is who."""

DOCUMENT_OF_TYPE = {
    "Patient": "demographics",
    "RelatedPerson": "demographics",
    "Condition": "problems",
    "FamilyMemberHistory": "problems",
    "AllergyIntolerance": "allergies",
    "MedicationRequest": "medications",
    "MedicationStatement": "medications",
    "MedicationDispense": "medications",
    "MedicationAdministration": "medications",
    "Observation": "observations",
    "DiagnosticReport": "reports",
    "ImagingStudy": "reports",
    "Media": "reports",
    "QuestionnaireResponse": "reports",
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
    "SupplyDelivery": "care",
    "Account": "billing",
    "Claim": "billing",
    "Coverage": "billing",
    "ExplanationOfBenefit": "billing",
}
_CURRENT_OR_PAST = {"Condition", "AllergyIntolerance", "MedicationRequest", "MedicationStatement"}
# Any other type's section is named after it.
_SECTION_OF_TYPE = {
    "RelatedPerson": "contacts",
    "FamilyMemberHistory": "family-history",
    "DocumentReference": "documents",
    "MedicationDispense": "dispenses",
    "MedicationAdministration": "administrations",
    "DiagnosticReport": "reports",
    "ImagingStudy": "imaging",
    "Specimen": "specimens",
    "Appointment": "appointments",
    "CarePlan": "plans",
    "CareTeam": "teams",
    "Device": "devices",
    "Goal": "goals",
    "ServiceRequest": "orders",
    "SupplyDelivery": "supplies",
}
_DOCUMENT_OF_CATEGORY = {"laboratory": "labs", "vital-signs": "vitals"}
_SECTION_OF_CLASS = {
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "SS", "OBSENC", "INPATIENT"), "inpatient"),
    **dict.fromkeys(("EMER", "EMERGENCY"), "emergency"),
    **dict.fromkeys(("AMB", "AMBULATORY", "OUTPATIENT", "WELLNESS", "URGENTCARE"), "outpatient"),
    "HH": "home",
    "VR": "virtual",
}
# LOINC's history and physical, evaluation and plan, emergency, discharge, progress and consultation notes.
_NOTE_CODES = {"34117-2", "51847-2", "34111-5", "18842-5", "11506-3", "11488-4"}

# The first of these that a resource has is the one that counts.
TIME_FIELDS = (
    *("effectiveDateTime", "effectiveInstant", "effectivePeriod", "onsetDateTime", "onsetPeriod", "authoredOn"),
    *("performedDateTime", "performedPeriod", "occurrenceDateTime", "whenHandedOver", "period", "start", "started"),
    *("date", "recordedDate", "dateAsserted", "issued", "created", "recorded", "startDate", "authored"),
)
LABEL_FIELDS = (
    *("code", "medicationCodeableConcept", "vaccineCode", "procedureCode", "suppliedItem"),
    *("type", "title", "description", "category"),
)
STATUS_FIELDS = ("status", "clinicalStatus", "verificationStatus", "docStatus", "abatementDateTime", "class")

_RETRACTED_STATUSES = {"entered-in-error", "refuted"}
_ENDED_STATUSES = {"inactive", "resolved", "remission", "completed", "stopped", "cancelled", "not-taken", "revoked"}


class Placement(NamedTuple):
    document: str
    section: str
    label: str
    at: str


def place(resource: Json) -> Placement:
    label = one_line(label_of(resource))[:200]
    document, section = _shelf(resource, label)
    if is_deleted(resource) or not _statuses(resource).isdisjoint(_RETRACTED_STATUSES):
        section = RETRACTED
    return Placement(document, section, label, sortable(time_of(resource)))


def label_of(resource: Json) -> str:
    """Empty when the name is not at hand, as for an order that only points to its drug."""
    if drug := resource.get("medicationReference"):
        return str(drug.get("display") or "")
    concept = _first(resource, LABEL_FIELDS)
    if "suppliedItem" in resource:
        concept = concept.get("itemCodeableConcept")
    elif resource.get("resourceType") == "CarePlan" and isinstance(concept, list):
        concept = concept[-1:]  # US Core puts a fixed category before the one that says anything.
    return concept_text(concept)


def time_of(resource: Json) -> str:
    time = _first(resource, TIME_FIELDS)
    if isinstance(time, dict):
        time = time.get("start") or time.get("end")
    return time if isinstance(time, str) else ""


def has_ended(resource: Json) -> bool:
    """Without a status nobody has said that it ended."""
    return "abatementDateTime" in resource or not _statuses(resource).isdisjoint(_ENDED_STATUSES)


def is_deleted(resource: Json) -> bool:
    """Whether this is the tombstone of a resource that its source has deleted."""
    tags = "meta" in resource and resource["meta"].get("tag")
    return isinstance(tags, list) and "deleted" in codes({"coding": tags})


def _first(resource: Json, fields: tuple[str, ...]) -> Any:
    for field in fields:
        if field in resource:
            return resource[field]
    return None


def _statuses(resource: Json) -> set[Any]:
    statuses = {resource.get("status"), resource.get("docStatus")}
    if "clinicalStatus" in resource or "verificationStatus" in resource:
        statuses.update(codes([resource.get("clinicalStatus"), resource.get("verificationStatus")]))
    return statuses


def _shelf(resource: Json, label: str) -> tuple[str, str]:
    match kind := resource["resourceType"]:
        case "Observation" if series := codes(resource.get("code"), HOME_SERIES):
            is_reported = REPORTED in codes(resource.get("category"), HOME_CATEGORY)
            return REPORTED if is_reported else WEARABLES, one_line(series[0])[:40]
        case "Observation":
            return _series_document(resource), _series(resource, label)
        case "Encounter":
            return "encounters", _setting(resource.get("class"))
        case "DiagnosticReport" if not _NOTE_CODES.isdisjoint(codes(resource.get("code"))):
            return "notes", "reports"
        case "Basic" if label == "Not pulled":
            return "demographics", NOT_PULLED
    document = DOCUMENT_OF_TYPE.get(kind, "other")
    if kind in _CURRENT_OR_PAST:
        return document, "past" if has_ended(resource) else "current"
    return document, _SECTION_OF_TYPE.get(kind) or spaced(kind).replace(" ", "-")


def _series_document(observation: Json) -> str:
    for category in codes(observation.get("category")):
        if category in _DOCUMENT_OF_CATEGORY:
            return _DOCUMENT_OF_CATEGORY[category]
    return "observations"


def _series(observation: Json, label: str) -> str:
    """A laboratory may give its blood and urine tests one name, so its own code tells them apart too."""
    if loinc := codes(observation.get("code"), LOINC):
        return one_line(loinc[0])[:40]
    return f"{label.casefold()} {one_line(' '.join(codes(observation.get('code'))[:1]))[:40]}"


def _setting(coding: Any) -> str:
    code = coding.get("code") if isinstance(coding, dict) else None
    return _SECTION_OF_CLASS.get(str(code).upper(), "other")
