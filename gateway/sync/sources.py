"""FHIR sources: their names, and signed-in clients for them. A server that the settings do not name goes by its URL."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import httpx

from connectors.addresses import is_confidential
from connectors.failures import NotSent
from connectors.fhir.auth import BackendClient, Credentials, FixedToken
from connectors.fhir.client import FhirClient
from fhir_mapping.errors import ChartgateError
from gateway.settings import Settings
from gateway.settings.exchange import SourceSettings
from gateway.settings.sections import base_url
from gateway.store.store import Store
from gateway.sync.client_keys import signing_key
from gateway.sync.pull.marks import Marks

FOLLOWED_TYPES = ("Medication", "Binary")
WRITTEN_TYPES = ("DocumentReference", "Flag", "Task")


def checked_url(url: str, option: str) -> str:
    try:
        return base_url(url)
    except ValueError:
        raise ChartgateError(option, "not a FHIR base URL", "give one like https://ehr.example.org/fhir") from None


def source_at(settings: Settings, url: str) -> str:
    url = checked_url(url, "--url")
    return next((name for name, source in settings.sources.items() if source.url == url), url)


def settings_of(settings: Settings, source: str) -> SourceSettings:
    if not settings.is_server(source):
        raise NotSent(source, "the settings have no such source", "add it with `chartgate connect`")
    return settings.sources.get(source) or SourceSettings(url=source)


@contextmanager
def connected(store: Store, source: str, group: str | None = None) -> Iterator[FhirClient]:
    """A `group` that is to be read needs a scope of its own."""
    settings = settings_of(store.settings, source)
    settings = settings.model_copy(update={"group": group or settings.group})
    with closing(client_for(store, source, settings)) as client:
        client.transport.credentials = credentials_for(store, settings, client)
        yield client


def client_for(store: Store, source: str, settings: SourceSettings) -> FhirClient:
    """Not yet signed in, unless by a fixed token, which some servers want even for their metadata."""
    if (pulled_from := Marks(store, source).get("url")) not in ("", settings.url, settings.moved_from):
        # Its ids would be taken for the old server's, and a note could be filed on a stranger.
        remedy = f'connect another server under another --name; if this one has moved, set moved_from = "{pulled_from}"'
        raise NotSent(source, f"its charts came from {pulled_from}, not {settings.url}", remedy)
    token = FixedToken(settings.token.get_secret_value()) if settings.token else None
    return FhirClient(settings.url, settings.profile, settings.requests_per_second, token)


def credentials_for(store: Store, source: SourceSettings, client: FhirClient) -> Credentials | None:
    if source.token or not source.client_id:
        return client.transport.credentials
    token_url = source.token_url or client.token_url()
    address = httpx.URL(token_url)
    if not source.allow_plaintext and not is_confidential(
        address.scheme, address.host, named_by=httpx.URL(source.url).host
    ):
        raise NotSent(token_url, "credentials would not be safe at this token endpoint, so none was sent")
    proof = source.client_secret.get_secret_value() if source.client_secret else signing_key(store.home, store.clock())
    return BackendClient(
        source.client_id, token_url, source.scopes or needed_scopes(source, client), proof, source.jwks_url
    )


def needed_scopes(source: SourceSettings, client: FhirClient) -> list[str]:
    """Each is spelled out, since Oracle refuses wildcards."""
    capabilities = client.capabilities
    others = [*FOLLOWED_TYPES, *(["Group"] if source.group else [])]
    read = [
        "Patient",
        *capabilities.patient_types(client.profile),
        *(t for t in others if capabilities.offers(t, "read")),
    ]
    written = [*WRITTEN_TYPES, *(["Subscription"] if source.callback_url else [])]
    return [
        *(f"system/{type}.read" for type in read),
        *(f"system/{type}.write" for type in written if capabilities.offers(type, "create")),
    ]
