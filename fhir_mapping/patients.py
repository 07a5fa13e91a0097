"""Who a Patient resource describes, and which of its identifiers may link records."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fhir_mapping.exact_json import Json
from fhir_mapping.times import dates_conflict
from fhir_mapping.wording import codes, concept_text, one_line, person_name

IdentifierKind = Literal["record", "untyped", "other"]

# PostgreSQL cannot index much more. A longer identifier stays in its resource, and links nothing.
LONGEST_NUMBER = 255

_IDENTIFIER_TYPES = "http://terminology.hl7.org/CodeSystem/v2-0203"
_RECORD_NUMBER_TYPES = {"MR", "MRN", "PI", "PT"}
# Social security, driving licence, passport and Medicare numbers are shared and mistyped too often to link by.
_NEVER_LINKS = re.compile(
    r"us-ssn|passport|us-medicare|us-mbi|2\.16\.840\.1\.113883\.4\.(1|3|330|572|927)(\.|$)"
    r"|ssn|social|licen[cs]e|member|insur|payer|subscriber",
    re.IGNORECASE,
)


class PatientIdentifier(NamedTuple):
    system: str
    value: str
    kind: IdentifierKind


@dataclass(frozen=True)
class Person:
    name: str
    birth_date: str
    identifiers: tuple[PatientIdentifier, ...]


def person_of(patient: Json) -> Person:
    identifiers = {
        (one_line(identifier.get("system", "")), one_line(identifier["value"])): _kind(identifier)
        for identifier in patient.get("identifier") or ()
        if identifier.get("value")
        and max(len(identifier["value"]), len(identifier.get("system", ""))) <= LONGEST_NUMBER
    }
    return Person(
        name=one_line(person_name(patient)),
        birth_date=one_line(patient.get("birthDate") or ""),
        identifiers=tuple(PatientIdentifier(*number, kind) for number, kind in identifiers.items()),
    )


def _kind(identifier: Json) -> IdentifierKind:
    system, label = identifier.get("system", ""), concept_text(identifier.get("type"))
    if not system or identifier.get("use") == "old" or _NEVER_LINKS.search(system) or _NEVER_LINKS.search(label):
        return "other"
    if _RECORD_NUMBER_TYPES.intersection([*codes(identifier.get("type")), label]):
        return "record"
    return "other" if codes(identifier.get("type"), _IDENTIFIER_TYPES) else "untyped"


def compare_people(one: Person, other: Person) -> tuple[int, int]:
    """How many of name, birth date and identifiers agree, and how many differ."""
    agreements = []
    if one.name and other.name:
        agreements.append(one.name.casefold() == other.name.casefold())
    if one.birth_date and other.birth_date:
        agreements.append(not dates_conflict(one.birth_date, other.birth_date))
    if one.identifiers and other.identifiers:
        agreements.append(bool({i[:2] for i in one.identifiers} & {i[:2] for i in other.identifiers}))
    return agreements.count(True), agreements.count(False)
