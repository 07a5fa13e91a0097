"""Every search parameter that some behaviour offers, and the elements that it looks in."""

SearchParameters = dict[str, tuple[str, ...]]

KINDS = {
    "_lastUpdated": "date",
    "birthdate": "date",
    "date": "date",
    "period": "date",
    "encounter": "reference",
    "patient": "reference",
    "family": "string",
    "given": "string",
}

_ON_EVERY_TYPE: SearchParameters = {
    "_id": ("id",),
    "_lastUpdated": ("meta.lastUpdated",),
    "identifier": ("identifier", "masterIdentifier"),
}
_PATIENT: SearchParameters = {"patient": ("subject", "patient", "beneficiary", "for", "participant.actor")}
_CLINICAL: SearchParameters = _PATIENT | {"status": ("status",)}
_ENCOUNTER: SearchParameters = {"encounter": ("encounter", "context.encounter")}
_CATEGORY: SearchParameters = {"category": ("category",)}
_CODE: SearchParameters = {"code": ("code", "medicationCodeableConcept")}
_TYPE: SearchParameters = {"type": ("type",)}
_DATE: SearchParameters = {
    "date": (
        *("date", "start", "period", "occurrenceDateTime"),
        *("effectiveDateTime", "effectivePeriod", "performedDateTime", "performedPeriod"),
    )
}

_BY_TYPE: dict[str, SearchParameters] = {
    "AllergyIntolerance": _PATIENT | _CATEGORY | _CODE | _TYPE,
    "Appointment": _CLINICAL | _DATE,
    "Binary": {},
    "CarePlan": _CLINICAL | _CATEGORY,
    "CareTeam": _CLINICAL | _CATEGORY,
    "Condition": _PATIENT | _CATEGORY | _CODE,
    "Coverage": _CLINICAL,
    "Device": _CLINICAL | _TYPE,
    "DiagnosticReport": _CLINICAL | _ENCOUNTER | _CATEGORY | _CODE | _DATE,
    "DocumentReference": _CLINICAL | _ENCOUNTER | _CATEGORY | _TYPE | _DATE | {"period": ("context.period",)},
    "Encounter": _CLINICAL | _TYPE | _DATE,
    "EpisodeOfCare": _CLINICAL | _TYPE,
    "FamilyMemberHistory": _CLINICAL,
    "Flag": _CLINICAL,
    "Goal": _PATIENT | _CATEGORY,
    "Group": {},
    "ImagingStudy": _CLINICAL,
    "Immunization": _CLINICAL | _DATE,
    "Location": _TYPE,
    "Medication": _CODE,
    "MedicationAdministration": _CLINICAL | _CODE,
    "MedicationDispense": _CLINICAL | _CODE,
    "MedicationRequest": _CLINICAL | _CATEGORY | _CODE,
    "MedicationStatement": _CLINICAL | _CODE,
    "NutritionOrder": _CLINICAL,
    "Observation": _CLINICAL | _ENCOUNTER | _CATEGORY | _CODE | _DATE,
    "Organization": _TYPE,
    "Patient": {"given": ("name.given",), "family": ("name.family",), "birthdate": ("birthDate",)},
    "Practitioner": {},
    "PractitionerRole": {},
    "Procedure": _CLINICAL | _CATEGORY | _CODE | _DATE,
    "RelatedPerson": _PATIENT,
    "ServiceRequest": _CLINICAL | _CATEGORY | _CODE,
    "Specimen": _CLINICAL | _TYPE,
    "SupplyDelivery": _CLINICAL,
    "Task": _CLINICAL | _CODE,
}

RESOURCE_TYPES = tuple(_BY_TYPE)


def search_parameters(resource_type: str) -> SearchParameters:
    return _ON_EVERY_TYPE | _BY_TYPE.get(resource_type, {})
