"""Which of a patient's identifiers may link records. A wrong merge is worse than two charts."""

import re
from typing import NamedTuple

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.identifiers import IDENTIFIER_TYPES, authority_of, identifier, sender_system, system_of
from fhir_mapping.v2.datatypes.text import components

# Identifier types that are record numbers, best first.
_RANKS = {"MR": 0, "MRN": 0, "PI": 1, "PT": 2, "EPI": 3, "MPI": 3, "EMPI": 3, "PE": 3, "": 4}
_RANKS |= dict.fromkeys(("MRT", "PN", "LR", "RRI", "SR"), 5)
# A type that nobody knows, or an anonymous one, links only when there is nothing better.
_LAST_RESORT = 6
_OTHER_NUMBERS = re.compile(
    r"(?:US)?SS[AN]?|SOC.*|DLN?|DMV|.*LICEN[CS]E.*|PPN|PASSPORT.*|NN[A-Z]{3}|AN|ACC(?:T|OUNT).*|FIN|CSN|VN|VISIT.*"
    r"|INS(?:URANCE.*)?|MEDICA(?:RE|ID)|2\.16\.840\.1\.113883\.4\.(?:1|3\..*|330\..*)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"[0\W_]*+|9[9 -]{5,}+|X++|UNK(?:NOWN)?|NONE|NULL|N/?A|TEMP|TBD|PENDING|NEW", re.IGNORECASE)
_SOCIAL_SECURITY_FORM = re.compile(r"[0-9]{3}-[0-9]{2}-[0-9]{4}")


class PatientNumber(NamedTuple):
    identifier: Json
    rank: int | None
    """Lower is better. None never links."""


def patient_numbers(field: str, social_security: str, context: Context) -> list[PatientNumber]:
    """The identifiers in a list of CX."""
    return [number for cx in field.split("~") if (number := _patient_number(cx, social_security, context))]


def linking(numbers: list[PatientNumber]) -> tuple[tuple[str, str], ...]:
    """The system and value of those that may link, best first, whatever order they were sent in."""
    ranked = sorted([(rank, found["system"], found["value"]) for found, rank in numbers if rank is not None])
    trusted = [number for number in ranked if number[0] < _LAST_RESORT] or ranked
    return tuple({(system, value): None for _, system, value in trusted})


def _patient_number(cx: str, social_security: str, context: Context) -> PatientNumber | None:
    value, _, _, authority, kind, facility = components(cx, 6)
    if not value:
        return None
    kind = kind.upper()
    name, universal_id, id_type = authority_of(cx, authority)
    aliases = context.settings.authorities
    rank = _rank(value, kind)
    # Without a record number's type, the authority or the form may still give away another kind of number.
    if rank is not None and rank >= _RANKS[""] and (name or universal_id) not in aliases:
        named_otherwise = any(map(_OTHER_NUMBERS.fullmatch, (kind, name, universal_id, facility)))
        if named_otherwise or value == social_security or _SOCIAL_SECURITY_FORM.fullmatch(value):
            rank = None
    system = system_of(name, universal_id, id_type, context)
    if not system and rank is not None:
        system = aliases.get("") or sender_system(context.sender, facility.partition("&")[0])
    return PatientNumber(identifier(value, system, kind), rank)


def _rank(value: str, kind: str) -> int | None:
    if _PLACEHOLDER.fullmatch(value):
        return None
    if kind in _RANKS:
        return _RANKS[kind]
    is_other = (kind in IDENTIFIER_TYPES and kind not in ("ANON", "U")) or _OTHER_NUMBERS.fullmatch(kind)
    return None if is_other else _LAST_RESORT
