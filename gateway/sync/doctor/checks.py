"""Each step from reaching a source to being allowed to write to it. Nothing is written or stored."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import httpx

from connectors.failures import ConnectorError, Declined
from connectors.fhir.auth import BackendClient
from connectors.fhir.client import FhirClient
from connectors.fhir.outcomes import Forbidden
from fhir_mapping.bundles import entries_of
from fhir_mapping.errors import ChartgateError
from fhir_mapping.outline import Outline
from gateway.settings.exchange import SourceSettings
from gateway.store.store import Store
from gateway.sync.pull.searching import searches
from gateway.sync.sources import WRITTEN_TYPES, client_for, credentials_for, settings_of


@dataclass(frozen=True)
class Check:
    step: str
    verdict: Literal["ok", "note", "failed"]
    detail: str
    advice: tuple[str, ...] = ()


def check_source(store: Store, source: str, patient: str | None) -> Iterator[Check]:
    """Stops at the first failure that the later steps depend on."""
    settings = settings_of(store.settings, source)
    try:
        client = client_for(store, source, settings)
    except ConnectorError as error:
        yield _unreachable(error)
        return
    with closing(client):
        is_encrypted = settings.url.startswith("https:")
        yield Check("TLS", "ok", "the certificate is trusted") if is_encrypted else Check("TLS", "note", "not in use")
        version = client.capabilities.fhir_version
        verdict: Literal["ok", "failed"] = "ok" if version.startswith("4.") else "failed"
        yield Check("server", verdict, f"{client.profile.title}, FHIR {version}; Chartgate speaks R4")
        if (yield from _sign_in(store, settings, client)):
            yield from _searches(client, patient or next(iter(settings.patients), None), settings.group)
            yield from _writes(client)
            if settings.callback_url and not client.capabilities.offers("Subscription", "update"):
                yield Check("subscriptions", "note", "the server takes none, so it will only be polled")


def _unreachable(error: ConnectorError) -> Check:
    if "SSL" not in error.cause:
        return Check("server", "failed", str(error))
    advice = ("for a private authority, name its PEM file in SSL_CERT_FILE", "the URL's host must be the certificate's")
    return Check("TLS", "failed", error.cause, advice)


def _sign_in(store: Store, settings: SourceSettings, client: FhirClient) -> Generator[Check, None, bool]:
    try:
        backend = client.transport.credentials = credentials_for(store, settings, client)
    except ChartgateError as error:
        yield Check("discovery" if isinstance(error, ConnectorError) else "key", "failed", str(error))
        return False
    if not isinstance(backend, BackendClient):
        yield Check("token", "note", "a fixed token is sent" if backend else "no credentials are set")
        return True
    yield Check("discovery", "ok", f"tokens come from {backend.token_url}")
    if not isinstance(backend.proof, str):
        yield _published(client.transport.http, settings.jwks_url, str(backend.proof.kid))
    try:
        backend.token(client.transport.http)
    except ConnectorError as error:
        advice = client.profile.invalid_client if "invalid_client" in error.cause else ()
        yield Check("token", "failed", error.cause, advice or _advice_on_scopes(error))
        return False
    yield Check("token", "ok", f"granted to {backend.client_id}")
    if lacking := [scope for scope in backend.scopes if not _is_granted(backend, scope)]:
        yield Check("scopes", "note", f"not granted: {' '.join(lacking)}", ("add them to the app's registration",))
    else:
        yield Check("scopes", "ok", f"all {len(backend.scopes)} were granted")
    return True


def _advice_on_scopes(error: ConnectorError) -> tuple[str, ...]:
    return ("set `scopes` to those that the app is registered for, with no wildcard",) * ("scope" in error.cause)


def _published(http: httpx.Client, jwks_url: str | None, kid: str) -> Check:
    if not jwks_url:
        return Check("key", "note", f"{kid} signs; set jwks_url to have its publication checked")
    try:
        response = http.get(jwks_url, headers={"Accept": "application/json"})
        is_there = response.is_success and kid in (key.get("kid") for key in response.json()["keys"])
    except httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError, AttributeError, RecursionError:
        return Check("key", "failed", f"{jwks_url} gives no JWKS")
    if response.is_redirect:
        return Check("key", "failed", f"{jwks_url} redirects, which EHRs do not follow")
    if not is_there:
        return Check("key", "failed", f"{jwks_url} lacks the signing key {kid}", ("publish `chartgate keys jwks`",))
    return Check("key", "ok", f"{kid} signs, and is published")


def _is_granted(backend: BackendClient, scope: str) -> bool:
    """Servers answer in SMART's first spelling or its second, and some with wildcards."""
    resource, _, access = scope.rpartition(".")
    letters = {"read": "rs", "write": "c", "*": "cruds"}
    for granted in [scope] if backend.granted_scopes is None else backend.granted_scopes:
        granted_resource, _, granted_access = granted.partition("?")[0].rpartition(".")
        is_enough = set(letters.get(access, access)) <= set(letters.get(granted_access.lower(), granted_access))
        if granted_resource in (resource, "system/*") and is_enough:
            return True
    return False


def _searches(client: FhirClient, patient: str | None, group: str | None) -> Iterator[Check]:
    try:
        if not (patient := patient or _any_patient(client, group)):
            yield Check("patient", "note", "there is none to try the searches on", ("name one with --patient",))
            return
        client.read_json("Patient", patient)
    except ConnectorError as error:
        yield Check("patient", "failed", str(error), ("check the credentials, and the id given with --patient",))
        return
    yield Check("patient", "ok", f"Patient/{patient} can be read")
    for resource_type in client.capabilities.patient_types(client.profile):
        for parameters, is_optional in searches(client.profile, resource_type):
            if not is_optional:
                yield _search(client, resource_type, parameters, patient)


def _any_patient(client: FhirClient, group: str | None) -> str | None:
    if group:
        return next(iter(client.members_of(group)), None)
    if not client.profile.lists_patients:
        return None
    found = entries_of(next(client.search("Patient", {})).entries, "")
    return next((each.id for each in found if isinstance(each, Outline)), None)


def _search(client: FhirClient, resource_type: str, parameters: dict[str, str], patient: str) -> Check:
    step = " ".join(["search", resource_type, *parameters.values()])
    try:
        page = next(client.search(resource_type, parameters | {"patient": patient}))
    except Declined as error:
        advice = (f"the app is not registered to search {resource_type}",) * isinstance(error, Forbidden)
        return Check(step, "note", f"{error.cause}. Charts will say that they lack it", advice)
    except ConnectorError as error:
        return Check(step, "failed", error.cause)
    if page.doubts:
        return Check(step, "note", f"the answer may be partial: {page.doubts[0]}")
    return Check(step, "ok", f"{len(page.entries)} on the first page")


def _writes(client: FhirClient) -> Iterator[Check]:
    backend = client.transport.credentials
    for resource_type in WRITTEN_TYPES:
        step, scope = f"write {resource_type}", f"system/{resource_type}.write"
        is_needed = resource_type == "DocumentReference"
        if not client.capabilities.offers(resource_type, "create"):
            yield Check(step, "failed" if is_needed else "note", "the server does not take them")
        elif isinstance(backend, BackendClient) and not _is_granted(backend, scope):
            yield Check(step, "failed" if is_needed else "note", f"{scope} was not granted")
        else:
            yield Check(step, "ok", "offered and not withheld; nothing was written to prove it")
