"""Whether two resources are one, once a server has stamped it and respelled its references."""

from fhir_mapping.exact_json import decode
from fhir_mapping.references import target_of

_STAMPS = frozenset({"versionId", "lastUpdated", "source"})
# A file names these by a search, and a server by an id of its own.
_DIRECTORY = frozenset({"Practitioner", "Organization", "Location"})


def is_copy(one: bytes, other: bytes) -> bool:
    # A list of what is left, since a resource may nest more deeply than calls can.
    left: list[tuple[str, object, object]] = [("", _unstamped(one), _unstamped(other))]
    while left:
        name, ours, theirs = left.pop()
        if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
            left += ((key, ours[key], theirs[key]) for key in ours)
        elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            left += ((name, *pair) for pair in zip(ours, theirs, strict=True))
        elif ours != theirs and not (name == "reference" and _have_one_target(str(ours), str(theirs))):
            return False
    return True


def _unstamped(content: bytes) -> object:
    resource = decode(content)
    if isinstance(meta := resource.get("meta", {}), dict):
        resource["meta"] = {name: value for name, value in meta.items() if name not in _STAMPS}
    return resource


def _have_one_target(*references: str) -> bool:
    ids = {target.id if (target := target_of(reference)) else reference for reference in references}
    return len(ids) == 1 or any(reference.partition("?")[0] in _DIRECTORY for reference in references)
