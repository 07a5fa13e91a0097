"""Pulls by searching, which is the one means that every server has."""

from collections.abc import Collection
from dataclasses import dataclass

from connectors.failures import Declined, OutcomeUnknown
from connectors.fhir.outcomes import Forbidden, Gone, NotFound
from connectors.fhir.profiles import Profile
from fhir_mapping.bundles import entries_of, resources_in
from fhir_mapping.outline import Item, Outline
from fhir_mapping.revisions import as_deleted
from gateway import read_ahead
from gateway.sync.pull.landing import Landing


@dataclass(frozen=True)
class Query:
    resource_type: str
    patient: str | None
    """None searches the whole server."""
    is_live: bool
    since: str
    """Empty reads the type whole."""
    held: Collection[str]
    """The ids to account for: each that the search does not return is asked for by name."""


def search_type(landing: Landing, query: Query) -> set[str]:
    """The gaps: what could not be had, each as `what: why`."""
    search = _Search(landing, query)
    try:
        for parameters, is_optional in searches(landing.client.profile, query.resource_type):
            search.run(parameters, is_optional)
        search.account_for_the_absent()
    except OutcomeUnknown as error:
        landing.fail(error)
        search.gaps.add(f"{query.resource_type}: the last pull failed")
    return search.gaps


def searches(profile: Profile, resource_type: str) -> list[tuple[dict[str, str], bool]]:
    """The searches that together find all of a type, each with whether the server is free not to know it."""
    optional = profile.optional_categories.get(resource_type, ())
    categories = (*profile.categories.get(resource_type, ()), *optional)
    return [({"category": category}, category in optional) for category in categories] or [({}, False)]


class _Search:
    def __init__(self, landing: Landing, query: Query) -> None:
        self.gaps: set[str] = set()
        self._landing = landing
        self._query = query
        self._type = query.resource_type
        self._seen: set[str] = set()

    def run(self, parameters: dict[str, str], is_optional: bool) -> None:
        query = self._query
        criteria = {"patient": query.patient or "", "_lastUpdated": query.since and f"ge{query.since}"}
        try:
            pages = self._landing.client.search(self._type, parameters | {k: v for k, v in criteria.items() if v})
            for page in read_ahead.in_a_thread(pages):
                self.gaps.update(f"{self._type} may be incomplete: {doubt}" for doubt in page.doubts)
                items = [*filter(self._is_wanted, entries_of(page.entries, f"{self._landing.source}, {self._type}"))]
                self._seen.update(item.id for item in items if isinstance(item, Outline))
                self._landing.commit(items, query.is_live, self.gaps)
        except Declined as error:
            if not is_optional:
                cause = "this client may not read them" if isinstance(error, Forbidden) else error.cause
                self.gaps.add(" ".join([self._type, *parameters.values()]) + f": {cause}")

    def account_for_the_absent(self) -> None:
        """Absence proves nothing. After a partial answer even "not found" does not: only "deleted" will do."""
        landing = self._landing
        for id in sorted(set(self._query.held) - self._seen):
            items: list[Item]
            try:
                items = [*resources_in(landing.client.read(self._type, id), f"{landing.source}, {self._type}/{id}")]
            except Gone as answer:
                items = (
                    [] if self.gaps and isinstance(answer, NotFound) else [*landing.marked(self._type, id, as_deleted)]
                )
            except Declined:
                if not self._seen:
                    return  # The whole type is closed to us.
                continue
            landing.commit(items, self._query.is_live)

    def _is_wanted(self, item: Item) -> bool:
        """A server that ignores `patient` answers with everyone's data."""
        if not isinstance(item, Outline):
            return True
        is_theirs = item.patient in (self._query.patient, "") or item.patient.startswith("Patient?")
        return item.type == self._type and (is_theirs or self._query.patient is None)
