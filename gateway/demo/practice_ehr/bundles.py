"""Transactions, which are saved whole or not at all, and batches, whose entries stand alone."""

from collections import Counter

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.calls import Call
from gateway.demo.practice_ehr.records import Saved, reference_to, rewrite_references
from gateway.demo.practice_ehr.refusals import Refusal
from gateway.demo.practice_ehr.writes import accept_create, accept_update, check_references, save_alone


def process_bundle(call: Call, body: object) -> Json:
    bundle_type, entries = _type_and_entries(body)
    if bundle_type == "transaction":
        responses = [_response(saved) for saved in _save_together(call, entries)]
    else:
        responses = [_batch_response(call, entry) for entry in entries]
    bundle: Json = {"resourceType": "Bundle", "type": f"{bundle_type}-response"}
    return bundle | {"entry": [{"response": response} for response in responses]} if responses else bundle


def _type_and_entries(body: object) -> tuple[str, list[Json]]:
    if not isinstance(body, dict) or body.get("resourceType") != "Bundle":
        raise Refusal("request", "the body is not a Bundle")
    if body.get("type") not in ("transaction", "batch"):
        raise Refusal("Bundle.type", "must be transaction or batch")
    if not isinstance(body.get("entry", []), list):
        raise Refusal("Bundle.entry", "must be an array")
    return body["type"], body.get("entry", [])


def _save_together(call: Call, entries: list[Json]) -> list[Saved]:
    resources = [_accept(call, entry) for entry in entries]
    references = [reference_to(resource) for resource in resources]
    arriving = _distinct(references)
    rewrite_references(resources, _by_full_url(entries, references))
    for resource in resources:
        check_references(call.ehr.records, resource, arriving)
    return [call.ehr.records.save(resource) for resource in resources]


def _batch_response(call: Call, entry: Json) -> Json:
    try:
        return _response(save_alone(call.ehr.records, _accept(call, entry)))
    except Refusal as refusal:
        return {"status": str(refusal.status), "outcome": refusal.outcome()}


def _accept(call: Call, entry: object) -> Json:
    match entry:
        case {"request": {"method": "POST", "url": str(resource_type)}, "resource": resource}:
            return accept_create(call, resource_type, resource)
        case {"request": {"method": "PUT", "url": str(url)}, "resource": resource}:
            resource_type, _, resource_id = url.partition("/")
            return accept_update(call, resource_type, resource_id, resource)
    raise Refusal("Bundle.entry", "must hold a resource and a PUT or POST request")


def _distinct(references: list[str]) -> set[str]:
    for reference, count in Counter(references).items():
        if count > 1:
            raise Refusal(reference, "is written more than once in one transaction")
    return set(references)


def _by_full_url(entries: list[Json], references: list[str]) -> dict[str, str]:
    pairs = zip(entries, references, strict=True)
    return {str(entry["fullUrl"]): reference for entry, reference in pairs if "fullUrl" in entry}


def _response(saved: Saved) -> Json:
    return {
        "status": "201 Created" if saved.created else "200 OK",
        "location": f"{saved.version.reference}/_history/{saved.version.number}",
        "etag": saved.version.etag,
        "lastModified": saved.version.last_updated,
    }
