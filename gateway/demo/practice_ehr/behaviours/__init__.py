"""How one server differs from another. The TOML files beside this one give the values."""

import tomllib
from importlib.resources import files
from typing import Literal

import msgspec
from msgspec import Struct

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.parameters import RESOURCE_TYPES, search_parameters
from gateway.demo.practice_ehr.refusals import NotFound, Refusal

NAMES = ("plain", "epic", "oracle")


class Rules(Struct, forbid_unknown_fields=True):
    """A misspelt key in a TOML file is an error."""


class TypeRules(Rules):
    interactions: tuple[str, ...] = ("read", "search-type")
    # A search must give every parameter of one of these.
    needs: tuple[frozenset[str], ...] = ()
    lacks: tuple[str, ...] = ()
    # Where none is listed, any category may be asked for.
    categories: tuple[str, ...] = ()
    # Where none is listed, the type has no `_lastUpdated`.
    last_updated_prefixes: tuple[str, ...] = ()
    last_updated_excludes: tuple[str, ...] = ()
    # `_lastUpdated` misses an edit that touches only these elements.
    minor_elements: tuple[str, ...] = ()
    default_count: int = 50
    max_count: int = 1000
    max_matches: int | None = None
    newest_first: bool = False
    unpaged_category: str | None = None


class SearchRules(Rules):
    page_parameter: str
    total: Literal["matches", "page", "absent"]
    last_updated_needs_time: bool = False
    ignores_unknown_parameters: bool = False


class AuthRules(Rules):
    token_seconds: int
    methods: tuple[str, ...]
    scopes: Literal["requested", "explicit", "registered"]
    always_required: bool = True
    explains_refusals: bool = True


class WriteRules(Rules):
    ids: Literal["uuid", "long", "numeric"]
    location: str
    returns_resource: Literal["always", "if preferred", "never"]
    needs_json_content_type: bool = True
    needs_if_match: bool = False


class NoteRules(Rules):
    doc_statuses: tuple[str, ...]
    content_types: tuple[str, ...]
    own_type_system_suffix: str | None = None
    needs_encounter: bool = False
    needs_period_end: bool = False
    drops_extra_content: bool = False
    default_author: str | None = None


class ExportRules(Rules):
    parameters: tuple[str, ...]
    seconds_between_kickoffs: int = 0
    one_job_at_a_time: bool = False
    repeats_rows: bool = False


class Answer(Rules):
    status: int
    number: str | None = None


class Behaviour(Rules):
    marks: Json
    types: dict[str, TypeRules]
    search: SearchRules
    auth: AuthRules
    writes: WriteRules
    unless_json_is_asked: Literal["json", "xml", "refuse"]
    attachments: Literal["inline", "relative", "absolute"]
    notes: NoteRules | None = None
    export: ExportRules | None = None
    bundles: tuple[str, ...] = ()
    shows_versions: bool = True
    redirects_merged_patients: bool = False
    refusals: dict[str, Answer] = {}
    warning_numbers: dict[str, tuple[str, ...]] = {}

    def rules_for(self, resource_type: str) -> TypeRules:
        if resource_type not in self.types:
            raise NotFound(resource_type, "this server does not hold that type", "its metadata lists the types")
        return self.types[resource_type]

    def parameters_of(self, resource_type: str) -> list[str]:
        rules = self.rules_for(resource_type)
        lacking = rules.lacks if rules.last_updated_prefixes else (*rules.lacks, "_lastUpdated")
        return [name for name in search_parameters(resource_type) if name not in lacking]

    def answer_to(self, refusal: Refusal) -> Answer:
        kind = type(refusal).__name__
        return self.refusals.get(f"{kind} on {refusal.where}") or self.refusals.get(kind) or Answer(refusal.status)


def behaviour_named(name: str) -> Behaviour:
    if name not in NAMES:
        raise ChartgateError("practice EHR", f"no behaviour is called {name}", f"use {', '.join(NAMES)}")
    table = tomllib.loads((files(__name__) / f"{name}.toml").read_text(encoding="utf-8"))
    return msgspec.convert(table | {"types": _by_type(table["types"])}, Behaviour)


def _by_type(blocks: list[Json]) -> dict[str, Json]:
    """Each block adds to those before it. One that names no types is for them all."""
    rules: dict[str, Json] = {}
    for block in blocks:
        for resource_type in block.pop("names", RESOURCE_TYPES):
            rules[resource_type] = rules.get(resource_type, {}) | block
    return rules
