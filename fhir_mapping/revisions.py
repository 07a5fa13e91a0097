"""What merges, changes of number and retractions do to the resources that we author."""

from collections.abc import Collection

from fhir_mapping.exact_json import Json

_VERIFIED_BY = {"Condition": "condition-ver-status", "AllergyIntolerance": "allergyintolerance-verification"}


def linked_patients(patient: Json, link_type: str) -> list[str]:
    links = (link for link in patient.get("link", ()) if link.get("type") == link_type)
    return [link["other"].get("reference", "").rpartition("/")[2] for link in links]


def surviving(patient: Json, retired_id: str) -> Json:
    return _relinked(patient, [*_links_except(patient, [retired_id]), _link("replaces", retired_id)])


def retired(patient: Json, survivor_id: str) -> Json:
    return _relinked(patient, [*_links_except(patient, [survivor_id]), _link("replaced-by", survivor_id)])


def unlinked(patient: Json, other_ids: Collection[str]) -> Json:
    links = _links_except(patient, other_ids)
    return patient if links == patient.get("link", []) else _relinked(patient, links)


def with_old_numbers(patient: Json, numbers: Collection[tuple[str, str]]) -> Json:
    identifiers = [
        identifier | {"use": "old"} if (identifier.get("system"), identifier.get("value")) in numbers else identifier
        for identifier in patient["identifier"]
    ]
    return patient | {"identifier": identifiers}


def retracted(resource: Json) -> Json:
    if not (system := _VERIFIED_BY.get(resource["resourceType"])):
        return resource | {"status": "entered-in-error"}
    coding = {"system": f"http://terminology.hl7.org/CodeSystem/{system}", "code": "entered-in-error"}
    kept = {name: value for name, value in resource.items() if name != "clinicalStatus"}
    return kept | {"verificationStatus": {"coding": [coding]}}


def _link(link_type: str, patient_id: str) -> Json:
    return {"other": {"reference": f"Patient/{patient_id}"}, "type": link_type}


def _links_except(patient: Json, patient_ids: Collection[str]) -> list[Json]:
    return [link for link in patient.get("link", ()) if link["other"]["reference"].partition("/")[2] not in patient_ids]


def _relinked(patient: Json, links: list[Json]) -> Json:
    kept = {name: value for name, value in patient.items() if name != "link"}
    return kept | {"active": all(link["type"] != "replaced-by" for link in links)} | ({"link": links} if links else {})
