"""Searches of one type, answered a page at a time."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from msgspec import Raw

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.capabilities import search_parameters
from gateway.demo.practice_ehr.records import Records, Version
from gateway.demo.practice_ehr.refusals import Refusal
from gateway.demo.practice_ehr.tokens import Token

Query = list[tuple[str, str]]

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 1000
PAGING_PARAMETERS = ("_count", "_offset")


@dataclass(frozen=True)
class Wanted:
    """One searched value. No system means any system, and an empty code any code."""

    system: str | None
    code: str

    def matches(self, token: Token) -> bool:
        return self.system in (None, token.system) and self.code in ("", token.code)


@dataclass(frozen=True)
class Criterion:
    parameter: str
    any_of: list[Wanted]

    def matches(self, version: Version) -> bool:
        return any(wanted.matches(token) for token in version.tokens[self.parameter] for wanted in self.any_of)


def search(records: Records, base_url: str, resource_type: str, query: Query) -> Json:
    criteria = _criteria(resource_type, query)
    candidates = records.candidates(resource_type, _only_patient(criteria))
    matches = [version for version in candidates if all(criterion.matches(version) for criterion in criteria)]
    return _page(matches, base_url, resource_type, query)


def _criteria(resource_type: str, query: Query) -> list[Criterion]:
    known = search_parameters(resource_type)
    filters = [(name, value) for name, value in query if name not in PAGING_PARAMETERS]
    for name, value in filters:
        if name not in known:
            raise Refusal(resource_type, f"unknown search parameter {name}", f"use {', '.join(known)}")
        if not all(_split(value, ",")):
            raise Refusal(resource_type, f"search parameter {name} has an empty value")
    return [Criterion(name, [_wanted(name, text) for text in _split(value, ",")]) for name, value in filters]


def _wanted(parameter: str, text: str) -> Wanted:
    if parameter == "patient":
        return Wanted(None, "Patient/" + text.removeprefix("Patient/"))
    *system, code = (re.sub(r"\\(.)", r"\1", part) for part in _split(text, "|"))
    return Wanted("|".join(system) if system else None, code)


def _split(text: str, separator: str) -> list[str]:
    """Split where no backslash escapes the separator."""
    return re.split(rf"(?<!\\)[{separator}]", text)


def _only_patient(criteria: list[Criterion]) -> str | None:
    for criterion in criteria:
        if criterion.parameter == "patient" and len(criterion.any_of) == 1:
            return criterion.any_of[0].code
    return None


def _page(matches: list[Version], base_url: str, resource_type: str, query: Query) -> Json:
    start = _whole_number(query, "_offset", default=0)
    end = start + min(_whole_number(query, "_count", default=DEFAULT_PAGE_SIZE), MAX_PAGE_SIZE)
    entries = [_entry(version, base_url) for version in matches[start:end]]
    links = [_link("self", f"{base_url}/{resource_type}", query, start)]
    if entries and end < len(matches):
        links.append(_link("next", f"{base_url}/{resource_type}", query, end))
    bundle = {"resourceType": "Bundle", "type": "searchset", "total": len(matches), "link": links}
    # FHIR's JSON allows no empty arrays.
    return bundle | {"entry": entries} if entries else bundle


def _whole_number(query: Query, name: str, default: int) -> int:
    text = dict(query).get(name, str(default))
    if not re.fullmatch("[0-9]{1,9}", text):
        raise Refusal(name, "must be a whole number of at most nine digits")
    return int(text)


def _entry(version: Version, base_url: str) -> Json:
    return {"fullUrl": f"{base_url}/{version.reference}", "resource": Raw(version.body), "search": {"mode": "match"}}


def _link(relation: str, url: str, query: Query, offset: int) -> Json:
    unchanged = [(name, value) for name, value in query if name != "_offset"]
    return {"relation": relation, "url": f"{url}?{urlencode([*unchanged, ('_offset', offset)])}"}
