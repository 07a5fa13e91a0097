"""The values by which a resource can be found (FHIR R4, search.html#token)."""

from collections.abc import Iterator
from typing import NamedTuple

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.parameters import search_parameters


class Token(NamedTuple):
    system: str
    code: str


def tokens_by_parameter(resource: Json) -> dict[str, set[Token]]:
    return {
        parameter: {token for path in paths for element in elements_at(resource, path) for token in _tokens(element)}
        for parameter, paths in search_parameters(resource["resourceType"]).items()
    }


def elements_at(resource: Json, path: str) -> list[object]:
    """Whatever a dotted path leads to, through any arrays on the way."""
    found: list[object] = [resource]
    for name in path.split("."):
        values = [parent[name] for parent in found if isinstance(parent, dict) and name in parent]
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return found


def _tokens(element: object) -> Iterator[Token]:
    match element:
        case {"coding": list(codings)}:
            for coding in codings:
                yield from _tokens(coding)
        case {"system": str(system), "code": str(code)} | {"system": str(system), "value": str(code)}:
            yield Token(system, code)
        case str(code) | {"code": str(code)} | {"value": str(code)} | {"reference": str(code)}:
            yield Token("", code)
        case dict(period):
            yield from (Token("", str(period[edge])) for edge in ("start", "end") if edge in period)
