"""Reads, searches and creates on one FHIR server."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import httpx

from connectors.failures import ConnectorError, Declined, NotSent, OutcomeUnknown
from fhir_mapping.bundles import Bundle, read_bundle
from fhir_mapping.exact_json import Json, decode, encode
from fhir_mapping.outline import BadResource
from fhir_mapping.references import target_of
from fhir_mapping.wording import clip, concept_text, one_line

TIMEOUT_SECONDS = 60
PAGE_SIZE = 200

_FHIR_JSON = "application/fhir+json"
# Epic answers in XML unless asked, and HAPI repeats a search's results for a minute.
_HEADERS = {"Accept": _FHIR_JSON, "Cache-Control": "no-cache"}
_WORTH_REPEATING = (401, 408, 429)


class FhirClient:
    def __init__(self, base_url: str) -> None:
        self.base_url = base_url
        timeout = httpx.Timeout(TIMEOUT_SECONDS, connect=10)
        self._http = httpx.Client(base_url=base_url, headers=_HEADERS, timeout=timeout)

    def close(self) -> None:
        self._http.close()

    def resource_types(self) -> set[str]:
        """The types that the server's CapabilityStatement lists."""
        statement = self.read("metadata")
        try:
            return {resource["type"] for rest in decode(statement)["rest"] for resource in rest.get("resource", ())}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Declined(f"{self.base_url}/metadata", "not a FHIR CapabilityStatement", "check the URL") from None

    def read(self, reference: str) -> bytes:
        return self._request("GET", reference).content

    def search(self, resource_type: str, parameters: Mapping[str, str]) -> Iterator[Bundle]:
        """Each page of the results."""
        url: httpx.URL | None = httpx.URL(resource_type, params={**parameters, "_count": PAGE_SIZE})
        followed = set()
        while url and url not in followed:
            followed.add(url)
            page = self._bundle(self._request("GET", url), resource_type)
            yield page
            url = next((self._on_this_server(link.url) for link in page.link if link.relation == "next"), None)
        if url:
            raise Declined(f"{self.base_url}/{resource_type}", "its pages link to each other in a circle")

    def create(self, resource: Json) -> str:
        """The new resource's `Type/id`."""
        response = self._request("POST", resource["resourceType"], encode(resource))
        if not (target := target_of(response.headers.get("Location", ""))):
            raise OutcomeUnknown(self.base_url, f"HTTP {response.status_code} did not say where the resource is")
        return f"{target.type}/{target.id}"

    def _request(self, method: str, url: str | httpx.URL, body: bytes | None = None) -> httpx.Response:
        where = f"{method} {self.base_url}/{httpx.URL(url).path.removeprefix(self._http.base_url.path)}"
        try:
            headers = {"Content-Type": _FHIR_JSON} if body else {}
            response = self._http.request(method, url, content=body, headers=headers)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
            raise NotSent(where, f"cannot connect: {error}", "check the URL and that the server is up") from None
        except httpx.HTTPError as error:
            raise OutcomeUnknown(where, f"no complete answer ({type(error).__name__})") from None
        if not response.is_success:
            raise _failure(response)(where, f"HTTP {response.status_code}: {_reason(response)}")
        return response

    def _bundle(self, response: httpx.Response, resource_type: str) -> Bundle:
        with suppress(BadResource):
            if (bundle := read_bundle(response.content, "")).resource_type == "Bundle":
                return bundle
        raise OutcomeUnknown(f"{self.base_url}/{resource_type}", "the answer is not a FHIR JSON Bundle")

    def _on_this_server(self, link: str) -> httpx.URL:
        url, base = self._http.base_url.join(link), self._http.base_url
        if (url.scheme, url.host, url.port) != (base.scheme, base.host, base.port):
            raise Declined(self.base_url, f"its next page is on another server, {url.host}, and was not followed")
        return url


def _failure(response: httpx.Response) -> type[ConnectorError]:
    if response.status_code in _WORTH_REPEATING:
        return NotSent
    return Declined if response.is_client_error else OutcomeUnknown


def _reason(response: httpx.Response) -> str:
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        issues = decode(response.content)["issue"]
        texts = (issue.get("diagnostics") or concept_text(issue.get("details")) or issue["code"] for issue in issues)
        return clip(one_line("; ".join(texts)), 300)
    return response.reason_phrase
