"""Checks a resource against FHIR's models. They only judge: they would turn 1.50 into 1.5."""

from fhir.resources.R4B import get_fhir_model_class
from pydantic import ValidationError

from fhir_mapping.exact_json import Json, encode


def fhir_problems(resource: Json) -> list[str]:
    """Each problem as `Type.path: cause`."""
    resource_type = str(resource.get("resourceType"))
    try:
        get_fhir_model_class(resource_type).model_validate_json(encode(resource))
    except ValidationError as error:
        return [f"{'.'.join(map(str, (resource_type, *e['loc'])))}: {e['msg']}" for e in error.errors()]
    except KeyError, ValueError:
        return [f"{resource_type}: not a type of FHIR R4 resource, or it contains one that is not"]
    return []
