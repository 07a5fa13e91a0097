"""What a FHIR reference names, as far as its own text tells."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from fhir_mapping.exact_json import Json

_LITERAL = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)/([^/?#]+)(?:/_history/[^/]+)?$")
_CONDITIONAL = re.compile(r"([A-Z][A-Za-z]+)\?identifier=(.+)")


class Target(NamedTuple):
    """A resource's type and id. A urn does not tell the type, which is then empty."""

    type: str
    id: str


@lru_cache(maxsize=4096)
def target_of(reference: str) -> Target | None:
    """None for a conditional or contained reference, which names no id."""
    if reference.startswith(("urn:uuid:", "urn:oid:")):
        return Target("", reference.split(":", 2)[2])
    literal = None if "?" in reference else _LITERAL.search(reference)
    return Target(*literal.groups()) if literal else None


def conditional(resource_type: str, identifier: Json) -> str:
    """The conditional reference that finds a resource by this identifier."""
    return f"{resource_type}?identifier={identifier.get('system', '')}|{identifier.get('value', '')}"


def normalised(reference: str) -> str:
    """A conditional reference as `conditional` spells it; any other as it is."""
    return unquote(reference) if _CONDITIONAL.fullmatch(reference) else reference


def references_in(value: Any) -> Iterator[str]:
    """With the links from attachments to their content."""
    pending = [value]
    while pending:
        element = pending.pop()
        if isinstance(element, list):
            pending += element
        elif isinstance(element, dict):
            pending += element.values()
            if isinstance(reference := element.get("reference"), str):
                yield reference
            if isinstance(url := element.get("url"), str) and "Binary/" in url:
                yield url
