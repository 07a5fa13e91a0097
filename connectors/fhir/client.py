"""Reads, searches and writes on one FHIR server."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import quote

import httpx

from connectors.failures import ConnectorError, Declined, OutcomeUnknown
from connectors.fhir.auth import Credentials
from connectors.fhir.outcomes import Gone, issues_in
from connectors.fhir.profiles import PROFILES, Capabilities
from connectors.fhir.transport import Transport
from fhir_mapping.bundles import Bundle, Entry, read_bundle
from fhir_mapping.exact_json import Json, decode, encode
from fhir_mapping.outline import BadResource
from fhir_mapping.references import target_of


@dataclass(frozen=True)
class ResultPage:
    entries: list[Entry]
    doubts: list[str]
    """The server's warnings that it has left results out."""


class Written(NamedTuple):
    reference: str
    etag: str


class FhirClient:
    """Making one reads the server's CapabilityStatement."""

    def __init__(
        self,
        base_url: str,
        profile: str | None = None,
        requests_per_second: float | None = None,
        credentials: Credentials | None = None,
    ) -> None:
        self.base_url = base_url
        self.transport = Transport(base_url)
        self.transport.credentials = credentials
        try:
            self.capabilities = self._read_capabilities()
        except BaseException:
            self.close()
            raise
        self.profile_name = profile or self.capabilities.profile
        self.profile = PROFILES[self.profile_name]
        self.transport.outcome_codes = self.profile.outcome_codes
        self.transport.pace.per_second = requests_per_second or self.profile.requests_per_second

    def close(self) -> None:
        self.transport.http.close()

    def server_time(self) -> datetime:
        return datetime.now(UTC) + self._clock_difference

    def tells_changes(self, resource_type: str) -> bool:
        return self.profile.searches_by_update and self.capabilities.can_search(resource_type, "_lastUpdated")

    def read(self, resource_type: str, id: str) -> bytes:
        return self.transport.request("GET", _path(resource_type, id)).content

    def read_json(self, resource_type: str, id: str) -> Json:
        with suppress(ValueError, AttributeError, RecursionError):
            if (resource := decode(self.read(resource_type, id))).get("resourceType") == resource_type:
                return dict(resource)
        raise OutcomeUnknown(f"{self.base_url}/{resource_type}/{id}", f"the answer is not a FHIR JSON {resource_type}")

    def members_of(self, group: str) -> list[str]:
        members = self.read_json("Group", group).get("member", ())
        links = (member.get("entity", {}).get("reference", "") for member in members if not member.get("inactive"))
        return [target.id for target in map(target_of, links) if target and target.type == "Patient"]

    def search(self, path: str, parameters: Mapping[str, str]) -> Iterator[ResultPage]:
        """Each page. If the server forgets its place, the search begins again and some pages come twice."""
        first = httpx.URL(path, params={**parameters, "_count": self.profile.page_size})
        pages_given = 0
        for is_last_try in (False, False, True):
            try:
                for page in self._pages(first):
                    pages_given += 1
                    yield page
                return
            except Gone:
                if not pages_given:
                    raise
                if is_last_try:
                    raise OutcomeUnknown(f"{self.base_url}/{path}", "its pages keep expiring") from None

    def create(self, resource: Json) -> Written:
        response = self.transport.request("POST", resource["resourceType"], encode(resource))
        if not (target := target_of(response.headers.get("Location", ""))):
            raise OutcomeUnknown(self.base_url, f"HTTP {response.status_code} did not say where the resource is")
        return Written(f"{target.type}/{target.id}", response.headers.get("ETag", ""))

    def update(self, resource: Json, etag: str | None) -> None:
        path = _path(resource["resourceType"], resource["id"])
        self.transport.request("PUT", path, encode(resource), {"If-Match": etag} if etag else {})

    def token_url(self) -> str:
        with suppress(ConnectorError, ValueError, KeyError, TypeError, RecursionError):
            configuration = self.transport.request(
                "GET", ".well-known/smart-configuration", headers={"Accept": "application/json"}
            )
            return str(decode(configuration.content)["token_endpoint"])
        if found := self.capabilities.token_url():
            return found
        raise Declined(self.base_url, "it does not say where its token endpoint is", "set token_url for this source")

    def _pages(self, first: httpx.URL) -> Iterator[ResultPage]:
        link: str | None = str(first)
        followed = set()
        while link and link not in followed:
            followed.add(link)
            response = self.transport.request("GET", link)
            bundle = self._bundle(response, first.path)
            yield self._page(bundle)
            link = next((each.url for each in bundle.link if each.relation == "next"), None)
            if link and link.startswith("?"):
                link = str(response.url.join(link))
        if link:
            raise OutcomeUnknown(f"{self.base_url}/{first.path}", "its pages link to each other in a circle")

    def _page(self, bundle: Bundle) -> ResultPage:
        outcomes = [entry for entry in bundle.entry if entry.is_outcome]
        issues = (issue for entry in outcomes for issue in issues_in(bytes(entry.resource)))
        doubts = [issue.text for issue in issues if issue.leaves_doubt(self.profile.outcome_codes)]
        return ResultPage([entry for entry in bundle.entry if not entry.is_outcome], doubts)

    def _bundle(self, response: httpx.Response, path: str) -> Bundle:
        with suppress(BadResource):
            if (bundle := read_bundle(response.content, "")).resource_type == "Bundle":
                return bundle
        raise OutcomeUnknown(f"{self.base_url}/{path}", "the answer is not a FHIR JSON Bundle")

    def _read_capabilities(self) -> Capabilities:
        response = self.transport.request("GET", "metadata")
        self._clock_difference = timedelta(0)
        with suppress(ValueError, TypeError):
            self._clock_difference = parsedate_to_datetime(response.headers.get("Date", "")) - datetime.now(UTC)
        try:
            return Capabilities(decode(response.content))
        except ValueError, KeyError, TypeError, AttributeError, StopIteration, RecursionError:
            raise Declined(f"{self.base_url}/metadata", "not a FHIR CapabilityStatement", "check the URL") from None


def _path(resource_type: str, id: str) -> str:
    if not id.strip("."):
        raise Gone(f"{resource_type}/{id}", "this is not an id")
    return f"{quote(resource_type, safe='')}/{quote(id, safe='')}"
