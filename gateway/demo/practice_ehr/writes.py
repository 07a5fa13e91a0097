"""What a resource must pass before it is saved."""

import re
from collections.abc import Container, Iterator
from uuid import uuid4

from pydantic import ValidationError

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.capabilities import require_served
from gateway.demo.practice_ehr.records import Records, Saved
from gateway.demo.practice_ehr.refusals import Refusal

FHIR_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")


def accept_create(resource_type: str, body: object) -> Json:
    """The resource under a new id, whichever id it came with: a repeated create is a second copy."""
    resource = _resource_of_type(resource_type, body) | {"id": str(uuid4())}
    _check_against_model(resource)
    return resource


def accept_update(resource_type: str, resource_id: str, body: object) -> Json:
    """The demo is seeded by thousands of updates, so they are spared the slow check against the model."""
    resource = _resource_of_type(resource_type, body)
    if not FHIR_ID.fullmatch(resource_id):
        raise Refusal(f"{resource_type}/{resource_id}", "an id is 1 to 64 letters, digits, hyphens and dots")
    if resource.get("id") != resource_id:
        raise Refusal(f"{resource_type}/{resource_id}", "the resource's id is not the one in the URL")
    return resource


def save_alone(records: Records, resource: Json) -> Saved:
    check_references(records, resource)
    return records.save(resource)


def check_references(records: Records, resource: Json, arriving_with: Container[str] = ()) -> None:
    for reference in _subjects_and_encounters(resource):
        target = reference.partition("/_history/")[0]
        if not (target in records or target in arriving_with or target.startswith("#")):
            raise Refusal(resource["resourceType"], f"refers to {reference}, which is not on this server")


def _subjects_and_encounters(element: object) -> Iterator[str]:
    match element:
        case {"reference": str(reference)}:
            yield reference
        case list():
            for item in element:
                yield from _subjects_and_encounters(item)
        case dict():
            # DocumentReference and MedicationAdministration keep their encounter under `context`.
            for name in ("subject", "patient", "encounter", "context"):
                yield from _subjects_and_encounters(element.get(name))


def _resource_of_type(resource_type: str, body: object) -> Json:
    require_served(resource_type)
    if not isinstance(body, dict) or body.get("resourceType") != resource_type:
        raise Refusal(resource_type, "the body is not a resource of that type")
    if not isinstance(body.get("meta", {}), dict):
        raise Refusal(resource_type, "meta is not an object")
    return body


def _check_against_model(resource: Json) -> None:
    from fhir.resources.R4B import get_fhir_model_class

    try:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise Refusal(resource["resourceType"], "; ".join(problems)) from error
    except KeyError as error:
        # This is how fhir.resources fails to find the model of a nested resource.
        raise Refusal(resource["resourceType"], "contains a resource of an unknown type") from error
