"""What the store must know about a resource, read without decoding the rest of it."""

import re
from collections.abc import Mapping
from hashlib import sha256
from itertools import accumulate
from typing import Any, TypedDict

import msgspec

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.patients import Person, person_of
from fhir_mapping.placement import LABEL_FIELDS, STATUS_FIELDS, TIME_FIELDS, Placement, place
from fhir_mapping.references import Target, conditional, normalised, target_of
from fhir_mapping.revisions import linked_patients
from fhir_mapping.times import sortable

_OWNER_FIELDS = ("subject", "patient", "beneficiary", "for")
_OWNER_FIELD_OF_TYPE = {"Provenance": "target", "Appointment": "participant"}
_FIELDS = (
    *("resourceType", "id", "meta", "identifier", "encounter", "context", "medicationReference"),
    *(*_OWNER_FIELDS, *_OWNER_FIELD_OF_TYPE.values(), *LABEL_FIELDS, *STATUS_FIELDS, *TIME_FIELDS),
)
_Head = TypedDict("_Head", dict.fromkeys(_FIELDS, Any), total=False)  # type: ignore[misc]
_decode_head = msgspec.json.Decoder(_Head).decode

_TYPE = re.compile(r"[A-Z][A-Za-z]{1,63}")
# FHIR allows 64 characters and no underscore; Epic and others exceed both.
_ID = re.compile(r"[A-Za-z0-9._~=+:-]{1,255}")

# Well short of Python's own limit, so that what has been stored can be decoded from anywhere.
MAX_JSON_DEPTH = 500
TOO_DEEP = "JSON is nested too deeply"
_ALL_BUT_BRACKETS = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"|[^][{}"]++)++')

FullUrls = Mapping[str, Target]


class BadResource(ChartgateError):
    """JSON that cannot be taken as a FHIR resource."""


class NotFhir(BadResource):
    """Well-formed JSON of some other kind."""


class Outline(msgspec.Struct, gc=False):
    type: str
    id: str
    content: bytes
    digest: bytes
    patient: str
    """The source's Patient id, a conditional reference to the Patient, or empty for a resource of no patient."""
    placement: Placement
    encounter: str
    as_of: str
    aliases: tuple[str, ...]
    person: Person | None
    where: str


Item = Outline | ChartgateError
"""A resource, or why it could not be read."""


def read_head(content: bytes | msgspec.Raw, where: str) -> Json:
    """The few fields that identify and place a resource."""
    try:
        head: Any = _decode_head(content)
    except msgspec.ValidationError:
        raise NotFhir(where, "not a FHIR resource, which is a JSON object") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadResource(where, f"not valid UTF-8 JSON ({error})") from None
    except RecursionError:
        raise BadResource(where, TOO_DEEP) from None
    if not (isinstance(head.get("resourceType"), str) and _TYPE.fullmatch(head["resourceType"])):
        raise NotFhir(where, "not a FHIR resource: it has no valid resourceType")
    return dict(head)


def outline(head: Json, content: bytes, where: str, full_url: str = "", full_urls: FullUrls | None = None) -> Outline:
    """`content` is the resource's JSON with no space between tokens, and `head` is all or part of it decoded."""
    digest = sha256(content).digest()
    resource_type, resource_id = head["resourceType"], id_of(head, full_url) or digest.hex()[:32]
    if not (isinstance(resource_id, str) and _ID.fullmatch(resource_id)):
        raise BadResource(where, "id must be a string of up to 255 letters, digits, dots and dashes")
    if _is_too_deep(content):
        raise BadResource(where, TOO_DEEP)
    try:
        content.decode()
        is_patient = resource_type == "Patient"
        patient = resource_id if is_patient else _patient(head, full_urls or {})
        aliases = [conditional(resource_type, i) for i in _listed(head.get("identifier"))] if not patient else []
        if full_url.startswith("urn:") and not full_url.endswith(f":{resource_id}"):
            aliases.append(full_url)
        return Outline(
            *(resource_type, resource_id, content, digest, patient, place(head)),
            encounter=resource_id if resource_type == "Encounter" else _encounter(head, full_urls or {}),
            as_of=sortable(head["meta"].get("lastUpdated", "")) if "meta" in head else "",
            aliases=tuple(alias for alias in aliases if alias.isprintable() and len(alias) <= 500),
            person=_person(decode(content)) if is_patient else None,
            where=where,
        )
    except UnicodeDecodeError:
        raise BadResource(where, "text is not UTF-8", "save the file as UTF-8") from None
    except AttributeError, TypeError, ValueError:
        cause = f"an element that identifies or dates this {resource_type} has the wrong JSON type"
        raise BadResource(where, cause, "check its references, identifiers, names and codes") from None


def id_of(head: Json, full_url: str) -> Any:
    """A resource in a transaction often has no id but the one in its fullUrl."""
    if "id" in head:
        return head["id"]
    target = target_of(full_url)
    return target and target.id


def _is_too_deep(content: bytes) -> bool:
    if len(content) <= 2 * MAX_JSON_DEPTH or content.count(b"[") + content.count(b"{") <= MAX_JSON_DEPTH:
        return False
    steps = (1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", content))
    return any(depth > MAX_JSON_DEPTH for depth in accumulate(steps))


def _person(patient: Json) -> Person:
    # Merges are read from the links, so malformed ones are refused here, with their place.
    for link_type in ("replaces", "replaced-by"):
        for other in linked_patients(patient, link_type):
            _checked(other)
    return person_of(patient)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _patient(head: Json, full_urls: FullUrls) -> str:
    for field in _OWNER_FIELDS:
        for owner in _listed(head.get(field)):
            if patient := _patient_named_by(owner, full_urls):
                return patient
    if mixed_field := _OWNER_FIELD_OF_TYPE.get(head["resourceType"]):
        # These lists name all kinds of resource, so a urn of unknown type will not do.
        for member in _listed(head.get(mixed_field)):
            target = _target(member.get("actor", member), full_urls)
            if target and target.type == "Patient":
                return _checked(target.id)
    return ""


def _patient_named_by(owner: Json, full_urls: FullUrls) -> str:
    if target := _target(owner, full_urls):
        return _checked(target.id) if target.type in ("Patient", "") else ""
    if (reference := owner.get("reference", "")).startswith("Patient?"):
        return _checked(normalised(reference))
    if "identifier" in owner and not reference and owner.get("type", "Patient") == "Patient":
        return _checked(conditional("Patient", owner["identifier"]))
    return ""


def _encounter(head: Json, full_urls: FullUrls) -> str:
    visits = head.get("encounter") or head.get("context")
    if isinstance(visits, dict) and "encounter" in visits:
        visits = visits["encounter"]
    target = _target(_listed(visits)[0], full_urls) if visits else None
    return _checked(target.id) if target else ""


def _target(reference: Json, full_urls: FullUrls) -> Target | None:
    text = reference.get("reference", "")
    target = full_urls.get(text.partition("/_history/")[0])
    if target is None and (target := target_of(text)) and "://" in text and "/".join(target) in full_urls:
        # The bundle has this type and id under another server's name, so this is not that resource.
        return Target(target.type, text)
    return target


def _checked(key: str) -> str:
    if len(key) > 500 or not key.isprintable():
        raise ValueError("not usable as a key")
    return key
