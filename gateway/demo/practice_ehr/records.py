"""Every version of every resource, kept as the bytes that will be served."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from fhir_mapping.exact_json import Json, decode, encode
from gateway.demo.practice_ehr.refusals import NotFound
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
    def location(self) -> str:
        return f"{self.reference}/_history/{self.number}"

    @property
    def etag(self) -> str:
        return f'W/"{self.number}"'


@dataclass(frozen=True)
class Saved:
    version: Version
    created: bool


class Records:
    """Used from the server's event loop alone, so it needs no lock."""

    def __init__(self) -> None:
        self._histories: dict[str, list[Version]] = {}
        # The inner dicts are sets that keep their order, which paging relies on.
        self._indexes: defaultdict[tuple[str, str | None], dict[str, None]] = defaultdict(dict)

    def __contains__(self, reference: str) -> bool:
        return reference in self._histories

    def read(self, reference: str) -> Version:
        if reference not in self:
            raise NotFound(reference, "no such resource")
        return self._histories[reference][-1]

    def read_version(self, reference: str, version_id: str) -> Version:
        for version in self._histories.get(reference, ()):
            if str(version.number) == version_id:
                return version
        raise NotFound(reference, f"no version {version_id}")

    def candidates(self, resource_type: str, patient: str | None) -> Iterable[Version]:
        """The current resources of a type, oldest first; given a patient, only those that were ever theirs."""
        return map(self.read, self._indexes.get((resource_type, patient), ()))

    def save(self, resource: Json) -> Saved:
        history = self._histories.setdefault(reference_to(resource), [])
        created = not history
        if created or _differs(resource, history[-1]):
            history.append(_new_version(resource, number=len(history) + 1))
            self._index(resource["resourceType"], history[-1])
        return Saved(history[-1], created)

    def _index(self, resource_type: str, version: Version) -> None:
        patients = [token.code for token in version.tokens.get("patient", ())]
        for patient in (None, *patients):
            self._indexes[resource_type, patient][version.reference] = None


def reference_to(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource['id']}"


def _new_version(resource: Json, number: int) -> Version:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    body = encode(_stamped(resource, number, now))
    return Version(reference_to(resource), number, now, body, tokens_by_parameter(resource))


def _differs(resource: Json, current: Version) -> bool:
    as_if_current = _stamped(resource, current.number, current.last_updated)
    return _encode_sorted(as_if_current) != _encode_sorted(decode(current.body))


def _stamped(resource: Json, number: int, last_updated: str) -> Json:
    return resource | {"meta": resource.get("meta", {}) | {"versionId": str(number), "lastUpdated": last_updated}}
