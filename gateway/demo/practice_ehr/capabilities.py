"""What the server offers. One table drives both the searches and the CapabilityStatement, so they agree."""

from datetime import UTC, datetime

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.refusals import NotFound

# Each search parameter, and the elements that it looks in.
SearchParameters = dict[str, tuple[str, ...]]

FHIR_JSON = "application/fhir+json"

_PATIENT: SearchParameters = {"patient": ("subject", "patient")}
_CATEGORY: SearchParameters = {"category": ("category",)}
_CODE: SearchParameters = {"code": ("code", "medicationCodeableConcept")}
_TYPE: SearchParameters = {"type": ("type",)}
_ON_EVERY_TYPE: SearchParameters = {"_id": ("id",), "identifier": ("identifier", "masterIdentifier")}

_BY_TYPE: dict[str, SearchParameters] = {
    "AllergyIntolerance": _PATIENT | _CATEGORY | _CODE | _TYPE,
    "CarePlan": _PATIENT | _CATEGORY,
    "CareTeam": _PATIENT | _CATEGORY,
    "Condition": _PATIENT | _CATEGORY | _CODE,
    "Device": _PATIENT | _TYPE,
    "DiagnosticReport": _PATIENT | _CATEGORY | _CODE,
    "DocumentReference": _PATIENT | _CATEGORY | _TYPE,
    "Encounter": _PATIENT | _TYPE,
    "Goal": _PATIENT | _CATEGORY,
    "ImagingStudy": _PATIENT,
    "Immunization": _PATIENT,
    "Location": _TYPE,
    "Medication": _CODE,
    "MedicationAdministration": _PATIENT | _CODE,
    "MedicationRequest": _PATIENT | _CATEGORY | _CODE,
    "Observation": _PATIENT | _CATEGORY | _CODE,
    "Organization": _TYPE,
    "Patient": {},
    "Practitioner": {},
    "PractitionerRole": {},
    "Procedure": _PATIENT | _CATEGORY | _CODE,
    "ServiceRequest": _PATIENT | _CATEGORY | _CODE,
    "SupplyDelivery": _PATIENT,
}


def require_served(resource_type: str) -> None:
    if resource_type not in _BY_TYPE:
        raise NotFound(resource_type, "this server does not hold that type", "its metadata lists the types")


def search_parameters(resource_type: str) -> SearchParameters:
    require_served(resource_type)
    return _ON_EVERY_TYPE | _BY_TYPE[resource_type]


def capability_statement(base_url: str) -> Json:
    resources = [_resource_capability(resource_type) for resource_type in _BY_TYPE]
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": datetime.now(UTC).date().isoformat(),
        "kind": "instance",
        "software": {"name": "Chartgate practice EHR"},
        "implementation": {"description": "For synthetic patients only; nothing is saved", "url": base_url},
        "fhirVersion": "4.0.1",
        "format": [FHIR_JSON],
        "rest": [{"mode": "server", "resource": resources, "interaction": _coded("transaction", "batch")}],
    }


def _resource_capability(resource_type: str) -> Json:
    return {
        "type": resource_type,
        "interaction": _coded("read", "vread", "create", "update", "search-type"),
        "versioning": "versioned",
        "updateCreate": True,
        "conditionalCreate": False,
        "searchParam": [
            {"name": name, "type": "reference" if name == "patient" else "token"}
            for name in search_parameters(resource_type)
        ],
    }


def _coded(*codes: str) -> list[Json]:
    return [{"code": code} for code in codes]
