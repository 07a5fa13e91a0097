"""Pulls by searching, which is the one means that every server has."""

from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

from connectors.failures import Declined, OutcomeUnknown
from connectors.fhir.outcomes import Forbidden, Gone
from connectors.fhir.profiles import Profile
from fhir_mapping.bundles import entries_of, resources_in
from fhir_mapping.outline import Outline
from fhir_mapping.revisions import as_deleted
from gateway.sync.pull.landing import Item, Landing


@dataclass(frozen=True)
class Query:
    patient: str | None
    """None searches the whole server."""
    is_live: bool
    since: str = ""
    held: dict[str, set[str]] = field(default_factory=dict)
    """By type, the ids to account for: each that the search does not return is asked for by name."""


@dataclass
class Findings:
    gaps: set[str] = field(default_factory=set)
    has_failed: bool = False

    def add(self, other: "Findings") -> None:
        self.gaps |= other.gaps
        self.has_failed |= other.has_failed


def search_types(landing: Landing, pool: Executor, types: Collection[str], query: Query) -> Findings:
    findings = Findings()
    list(pool.map(partial(search_type, landing, query, findings), types))
    return findings


def search_type(landing: Landing, query: Query, findings: Findings, resource_type: str) -> None:
    seen: set[str] = set()
    gaps: set[str] = set()
    try:
        for parameters, is_optional in searches(landing.client.profile, resource_type):
            try:
                items = _found(
                    landing, resource_type, parameters | _criteria(landing, resource_type, query), seen, gaps
                )
                landing.commit(items, query.is_live, findings.gaps)
            except Declined as error:
                if not is_optional:
                    cause = "this client may not read them" if isinstance(error, Forbidden) else error.cause
                    gaps.add(" ".join([resource_type, *parameters.values()]) + f": {cause}")
        # Absence from a partial answer proves nothing, and absence from a whole one is only grounds to ask.
        for id in () if gaps else sorted(query.held.get(resource_type, set()) - seen):
            landing.commit(_as_it_is_now(landing, resource_type, id), query.is_live)
    except OutcomeUnknown as error:
        landing.fail(error)
        findings.has_failed = True
        findings.gaps.add(f"{resource_type}: the last pull failed")
    findings.gaps |= gaps


def searches(profile: Profile, resource_type: str) -> list[tuple[dict[str, str], bool]]:
    """The searches that together find all of a type, each with whether the server is free not to know it."""
    optional = profile.optional_categories.get(resource_type, ())
    categories = (*profile.categories.get(resource_type, ()), *optional)
    return [({"category": category}, category in optional) for category in categories] or [({}, False)]


def _criteria(landing: Landing, resource_type: str, query: Query) -> dict[str, str]:
    criteria = {"patient": query.patient} if query.patient else {}
    if query.since and landing.client.tells_changes(resource_type):
        criteria["_lastUpdated"] = f"ge{query.since}"
    return criteria


def _found(
    landing: Landing, resource_type: str, parameters: dict[str, str], seen: set[str], gaps: set[str]
) -> Iterator[Item]:
    for page in landing.client.search(resource_type, parameters):
        gaps.update(f"{resource_type} may be incomplete: {doubt}" for doubt in page.doubts)
        for item in entries_of(page.entries, f"{landing.source}, {resource_type}"):
            if not isinstance(item, Outline):
                yield item
            elif item.type == resource_type and _is_wanted(item, parameters.get("patient")):
                seen.add(item.id)
                yield item


def _is_wanted(found: Outline, patient: str | None) -> bool:
    """A server that ignores `patient` answers with everyone's data."""
    return patient is None or found.patient in (patient, "") or found.patient.startswith("Patient?")


def _as_it_is_now(landing: Landing, resource_type: str, id: str) -> list[Item]:
    try:
        return list(resources_in(landing.client.read(resource_type, id), f"{landing.source}, {resource_type}/{id}"))
    except Gone:
        return list(landing.marked(resource_type, id, as_deleted))
    except Declined:
        return []
