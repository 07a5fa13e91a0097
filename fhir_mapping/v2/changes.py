"""Messages update resources rather than state them, so a conversion yields changes to apply to what is stored.

A patch maps paths to values, and None deletes. A path is an element (`birthDate`), a nested one (`period.end`), the
only item of a list (`reaction.0.severity`), or one field's share of a list (`telecom[PID-13]`).
"""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from fhir_mapping.exact_json import Json

Patch = dict[str, Any]
Update = Callable[[Json, Patch], Json | None]

# Copying one is quicker than making one.
_EMPTY_DIGEST = blake2b(digest_size=16)


def resource_id(*key: str) -> str:
    digest = _EMPTY_DIGEST.copy()
    digest.update("\x1f".join(key).encode())
    return "v2-" + digest.hexdigest()


def shortened(key: str) -> str:
    """For a key that many resources repeat, so that hashing an absurdly long one cannot take quadratic time."""
    return key if len(key) < 250 else resource_id(key)


def patched(stored: Json, patch: Patch) -> Json:
    """A copy with the patch applied. Whatever the patch does not name is kept."""
    resource = stored.copy()
    for path, value in patch.items():
        if not path.isalpha():
            _put(resource, path, value)
        elif value is not None:
            resource[path] = value
        elif path in resource:
            del resource[path]
    return resource


def filled(stored: Json, patch: Patch) -> Json:
    """A copy with only the elements added that it lacks."""
    return patched({}, patch) | stored


def patched_if_stored(stored: Json, patch: Patch) -> Json | None:
    return patched(stored, patch) if stored else None


def _put(parent: Json, path: str, value: Any) -> None:
    """Set one path, copying what it passes through and leaving no empty element behind."""
    name, _, rest = path.partition(".")
    if "[" in name:
        name, _, field = path[:-1].partition("[")
        value = _with_share(parent.get(name, []), field, value or ())
    elif rest == "0":
        value = None if value is None else [value]
    elif rest.startswith("0."):
        first, *others = parent.get(name) or [{}]
        _put(first := dict(first), rest[2:], value)
        value = [first, *others] if first else others
    elif rest:
        _put(child := dict(parent.get(name, ())), rest, value)
        value = child or None
    if value is None or value == []:
        parent.pop(name, None)
    else:
        parent[name] = value


def _with_share(items: list[Json], field: str, share: Iterable[Json]) -> list[Json]:
    """Several fields feed one list. Each item's element id names its field, so that an update replaces just those."""
    tagged: list[Json] = []
    for item in share:
        tagged.append({"id": f"{field}.{len(tagged) + 1}", **item})
    if not items:
        return tagged
    is_old = [item.get("id", "").startswith(field + ".") for item in items]
    position = is_old.index(True) if any(is_old) else len(items)
    others = [item for item, old in zip(items, is_old, strict=True) if not old]
    return others[:position] + tagged + others[position:]


class Change(Struct):
    type: str
    id: str
    as_of: str
    """When the sender knew this, in UTC and sortable. Empty makes no claim about order."""
    patch: Patch
    defaults: Json
    """Elements to supply when neither the patch nor the stored resource has them."""
    update: Update = patched
    line: int = 0
    """The position in the message of the segment that this came from."""
    key: tuple[str, ...] = ()
    """For what a message can hold several of: the id is made of this and a count."""
    order_names: tuple[str, ...] = ()
    """For an order: a name for each of its numbers, by any of which a later message may know it."""

    def alone(self) -> Json:
        """What this says, were nothing stored and whether or not it would then be written."""
        return {"resourceType": self.type, "status": "unknown", **self.defaults, **patched({}, self.patch)}

    def apply(self, previous: Json | None) -> Json | None:
        """The whole new resource, or None if there is nothing to write. It may share parts with `previous`."""
        resource = self.update(previous or {}, self.patch)
        if resource is None:
            return None
        return {"resourceType": self.type, "id": self.id, **self.defaults, **resource}
