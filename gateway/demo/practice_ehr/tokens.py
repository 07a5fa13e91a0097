"""The values by which a resource can be found (FHIR R4, search.html#token)."""

from collections.abc import Iterator
from typing import NamedTuple

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.capabilities import search_parameters


class Token(NamedTuple):
    system: str
    code: str


def tokens_by_parameter(resource: Json) -> dict[str, set[Token]]:
    return {
        parameter: {token for element in elements for token in _tokens(resource.get(element))}
        for parameter, elements in search_parameters(resource["resourceType"]).items()
    }


def _tokens(element: object) -> Iterator[Token]:
    match element:
        case list(items) | {"coding": list(items)}:
            for item in items:
                yield from _tokens(item)
        case {"system": str(system), "code": str(code)} | {"system": str(system), "value": str(code)}:
            yield Token(system, code)
        case str(code) | {"code": str(code)} | {"value": str(code)} | {"reference": str(code)}:
            yield Token("", code)
