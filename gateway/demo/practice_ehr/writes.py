"""What a resource must pass before it is saved."""

import re
from collections.abc import Container, Iterator
from secrets import randbelow, token_urlsafe
from uuid import uuid4

from pydantic import ValidationError
lazy from fhir.resources.R4B import get_fhir_model_class

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.calls import Call
from gateway.demo.practice_ehr.notes import filed_note
from gateway.demo.practice_ehr.records import Records, Saved, reference_to
from gateway.demo.practice_ehr.refusals import MissingVersion, Refusal, StaleVersion

FHIR_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")


def accept_create(call: Call, resource_type: str, body: object) -> Json:
    """The resource under a new id, whatever its own id or If-None-Exist says: a repeated create is a second copy."""
    call.require(resource_type, "create")
    resource = _resource_of_type(resource_type, body) | {"id": _new_id(call.behaviour.writes.ids)}
    _check_against_model(resource)
    return filed_note(resource, call.behaviour.notes, call.ehr.records) if call.behaviour.notes else resource


def accept_update(call: Call, resource_type: str, resource_id: str, body: object) -> Json:
    call.require(resource_type, "update")
    resource = _resource_of_type(resource_type, body)
    if not FHIR_ID.fullmatch(resource_id):
        raise Refusal(f"{resource_type}/{resource_id}", "an id is 1 to 64 letters, digits, hyphens and dots")
    if resource.get("id") != resource_id:
        raise Refusal(f"{resource_type}/{resource_id}", "the resource's id is not the one in the URL")
    if call.behaviour.notes is None:
        # The demo is seeded by thousands of updates, so they are spared the slow check against the model.
        return resource
    _check_against_model(resource)
    return filed_note(resource, call.behaviour.notes, call.ehr.records)


def check_version(call: Call, resource: Json) -> None:
    reference, expected = reference_to(resource), call.header("If-Match")
    if call.behaviour.writes.needs_if_match:
        call.require(resource["resourceType"], "read")
        if not expected:
            raise MissingVersion(reference, "an update needs If-Match")
    if expected and expected.removeprefix("W/") != call.read(reference).etag.removeprefix("W/"):
        raise StaleVersion(reference, "has changed since that version", "read it again")


def save_alone(records: Records, resource: Json) -> Saved:
    check_references(records, resource)
    return records.save(resource)


def check_references(records: Records, resource: Json, arriving_with: Container[str] = ()) -> None:
    for reference in _subjects_and_encounters(resource):
        target = reference.partition("/_history/")[0]
        if not (target in records or target in arriving_with or target.startswith("#")):
            raise Refusal(resource["resourceType"], f"refers to {reference}, which is not on this server")


def _new_id(style: str) -> str:
    if style == "long":
        # Like Epic's: 66 characters, of mixed case, with dots.
        return f"e{token_urlsafe(24)}.{token_urlsafe(24)}".replace("_", ".")
    return str(randbelow(10**15)) if style == "numeric" else str(uuid4())


def _subjects_and_encounters(element: object) -> Iterator[str]:
    match element:
        case {"reference": str(reference)}:
            yield reference
        case list():
            for item in element:
                yield from _subjects_and_encounters(item)
        case dict():
            # DocumentReference and MedicationAdministration keep their encounter under `context`.
            for name in ("subject", "patient", "for", "encounter", "context"):
                yield from _subjects_and_encounters(element.get(name))


def _resource_of_type(resource_type: str, body: object) -> Json:
    if not isinstance(body, dict) or body.get("resourceType") != resource_type:
        raise Refusal(resource_type, "the body is not a resource of that type")
    if not isinstance(body.get("meta", {}), dict):
        raise Refusal(resource_type, "meta is not an object")
    return body


def _check_against_model(resource: Json) -> None:
    try:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise Refusal(resource["resourceType"], "; ".join(problems)) from error
    except KeyError as error:
        # This is how fhir.resources fails to find the model of a nested resource.
        raise Refusal(resource["resourceType"], "contains a resource of an unknown type") from error
