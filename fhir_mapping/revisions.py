"""What merges, changes of number, retractions and deletions do to a resource."""

from collections.abc import Collection

from fhir_mapping.exact_json import Json
from fhir_mapping.references import target_of

_VERIFIED_BY = {"Condition": "condition-ver-status", "AllergyIntolerance": "allergyintolerance-verification"}


def linked_patients(patient: Json, link_type: str) -> list[str]:
    links = (link for link in patient.get("link") or () if link.get("type") == link_type)
    return [id for id in map(_other, links) if id]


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


def old_numbers(patient: Json) -> list[tuple[str, str]]:
    return [
        (each.get("system"), each.get("value")) for each in patient.get("identifier", ()) if each.get("use") == "old"
    ]


def retracted(resource: Json) -> Json:
    if not (system := _VERIFIED_BY.get(resource["resourceType"])):
        return resource | {"status": "entered-in-error"}
    coding = {"system": f"http://terminology.hl7.org/CodeSystem/{system}", "code": "entered-in-error"}
    kept = {name: value for name, value in resource.items() if name != "clinicalStatus"}
    return kept | {"verificationStatus": {"coding": [coding]}}


def as_deleted(resource: Json) -> Json:
    """The tombstone keeps what was deleted, so that the chart can say."""
    return resource | {"meta": resource.get("meta", {}) | {"tag": [{"system": "urn:chartgate", "code": "deleted"}]}}


def _link(link_type: str, patient_id: str) -> Json:
    return {"other": {"reference": f"Patient/{patient_id}"}, "type": link_type}


def _other(link: Json) -> str:
    target = target_of(link.get("other", {}).get("reference", ""))
    return target.id if target and target.type in ("Patient", "") else ""


def _links_except(patient: Json, patient_ids: Collection[str]) -> list[Json]:
    return [link for link in patient.get("link", ()) if _other(link) not in patient_ids]


def _relinked(patient: Json, links: list[Json]) -> Json:
    kept = {name: value for name, value in patient.items() if name != "link"}
    return (
        kept | {"active": all(link.get("type") != "replaced-by" for link in links)} | ({"link": links} if links else {})
    )
