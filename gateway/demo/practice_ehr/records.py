"""Every version of every resource, kept as bytes so that no caller can change one."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from threading import RLock

import msgspec

from fhir_mapping.exact_json import Json, decode, encode
from gateway.demo.practice_ehr.attachments import binaries_of
from gateway.demo.practice_ehr.behaviours import Behaviour
from gateway.demo.practice_ehr.refusals import Deleted, NotFound
from gateway.demo.practice_ehr.tokens import Token, tokens_by_parameter

# Contents are compared as bytes, because in Python 1.50 equals 1.5 and in FHIR it does not.
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


@dataclass(frozen=True)
class Version:
    reference: str
    number: int
    last_updated: str
    body: bytes
    tokens: dict[str, set[Token]]

    @property
    def resource(self) -> Json:
        resource: Json = decode(self.body)
        return resource

    @property
    def etag(self) -> str:
        return f'W/"{self.number}"'

    def codes(self, parameter: str) -> set[str]:
        return {token.code for token in self.tokens.get(parameter, ())}


@dataclass(frozen=True)
class Saved:
    version: Version
    created: bool


class Records:
    """Shared by the server's thread and the staff's. Hold `lock` to make several steps one."""

    def __init__(self, behaviour: Behaviour) -> None:
        self.lock = RLock()
        self._behaviour = behaviour
        self._histories: dict[str, list[Version]] = {}
        self._current: dict[str, Version] = {}
        # The inner dicts are sets that keep their order.
        self._indexes: defaultdict[tuple[str, str | None], dict[str, None]] = defaultdict(dict)

    def __contains__(self, reference: str) -> bool:
        return reference in self._current

    def read(self, reference: str) -> Version:
        with self.lock:
            if reference in self:
                return self._current[reference]
            if reference in self._histories:
                raise Deleted(reference, "has been deleted")
            raise NotFound(reference, "no such resource")

    def read_version(self, reference: str, version_id: str) -> Version:
        for version in self._histories.get(reference, ()):
            if str(version.number) == version_id:
                return version
        raise NotFound(reference, f"no version {version_id}")

    def candidates(self, resource_type: str, patient: str | None = None) -> list[Version]:
        """The current resources of a type, oldest first; given a patient, only those that were ever theirs."""
        with self.lock:
            references = self._indexes.get((resource_type, patient), ())
            return [self._current[reference] for reference in references if reference in self]

    def about(self, patient: str) -> list[Version]:
        with self.lock:
            return [version for version in self._current.values() if patient in version.codes("patient")]

    def save(self, resource: Json) -> Saved:
        with self.lock:
            current = self._current.get(reference_to(resource))
            if current and not _differs(resource, current):
                return Saved(current, created=False)
            if self._behaviour.attachments != "inline":
                for binary in binaries_of(resource):
                    self.save(binary)
            return Saved(self._add_version(resource, current), created=current is None)

    def delete(self, reference: str) -> None:
        with self.lock:
            if reference not in self._histories:
                raise NotFound(reference, "no such resource")
            self._current.pop(reference, None)

    def _add_version(self, resource: Json, current: Version | None) -> Version:
        history = self._histories.setdefault(reference_to(resource), [])
        version = _new_version(resource, number=len(history) + 1)
        if current and self._is_minor_edit(resource, current):
            version.tokens["_lastUpdated"] = current.tokens["_lastUpdated"]
        history.append(version)
        self._current[version.reference] = version
        for patient in (None, *version.codes("patient")):
            self._indexes[resource["resourceType"], patient][version.reference] = None
        return version

    def _is_minor_edit(self, resource: Json, current: Version) -> bool:
        rules = self._behaviour.types.get(resource["resourceType"])
        return rules is not None and not _differs(resource, current, ignoring=rules.minor_elements)


def reference_to(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource['id']}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def rewrite_references(element: object, replacements: dict[str, str]) -> None:
    if isinstance(element, list):
        for item in element:
            rewrite_references(item, replacements)
    elif isinstance(element, dict):
        for name, value in element.items():
            if not isinstance(value, str):
                rewrite_references(value, replacements)
            elif name == "reference":
                element[name] = replacements.get(value, value)


def _new_version(resource: Json, number: int) -> Version:
    last_updated = now()
    stamped = _stamped(resource, number, last_updated)
    return Version(reference_to(resource), number, last_updated, encode(stamped), tokens_by_parameter(stamped))


def _differs(resource: Json, current: Version, ignoring: tuple[str, ...] = ()) -> bool:
    as_if_current = _stamped(resource, current.number, current.last_updated)
    blanks = dict.fromkeys(ignoring)
    return _encode_sorted(as_if_current | blanks) != _encode_sorted(current.resource | blanks)


def _stamped(resource: Json, number: int, last_updated: str) -> Json:
    return resource | {"meta": resource.get("meta", {}) | {"versionId": str(number), "lastUpdated": last_updated}}
