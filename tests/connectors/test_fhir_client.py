"""Where credentials go, and what is made of a server's odd answers."""

import json
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI, Request, Response

from connectors.addresses import is_confidential
from connectors.failures import Declined, OutcomeUnknown
from connectors.fhir.auth import FixedToken, TokenRefused
from connectors.fhir.bulk import ExportFile, exported_lines
from connectors.fhir.client import FhirClient
from connectors.fhir.outcomes import Gone
from connectors.fhir.profiles import Capabilities
from fhir_mapping.errors import ChartgateError
from gateway.background_server import serve_in_background
from gateway.settings.exchange import SourceSettings
from gateway.sync.client_keys import client_keys, create_key, retire_key, signing_key
from gateway.sync.sources import connected
from gateway.web.app import create_app
from tests.ehrs import only


@pytest.fixture
def server():
    """Starts a server that gives the scripted answers and notes each request's path and credentials."""
    with ExitStack() as stack:

        def start(answers):
            app, seen = FastAPI(), []

            @app.api_route("/{path:path}", methods=["GET", "POST"])
            def answer(path: str, request: Request):
                seen.append((path, request.headers.get("Authorization")))
                return ({"metadata": {"rest": [{}]}} | answers).get(path, Response(status_code=404))

            return SimpleNamespace(url=f"http://127.0.0.1:{stack.enter_context(serve_in_background(app))}", seen=seen)

        yield start


def signed_in(url):
    client = FhirClient(url)
    client.transport.credentials = FixedToken("secret")
    return closing(client)


def linking_to(url):
    return {"resourceType": "Bundle", "link": [{"relation": "next", "url": url}]}


def test_no_link_or_redirect_takes_a_request_to_another_origin(server):
    other = server({})
    redirect = Response(status_code=302, headers={"Location": f"{other.url}/x"})
    ehr = server({"Patient": linking_to(f"{other.url}/page"), "Patient/1": redirect})
    with signed_in(ehr.url) as client:
        for attempt in (
            lambda: list(client.search("Patient", {})),
            lambda: client.read("Patient", "1"),
            lambda: client.transport.request("GET", f"{other.url}/Binary/1"),
        ):
            with pytest.raises(Declined, match="another server"):
                attempt()
    assert other.seen == []


def test_an_exported_file_may_be_elsewhere_and_is_fetched_without_the_token(server):
    storage = server({"file": Response('{"a":"one\u2028line"}\n\n{"b":2}')})
    ehr = server({"file": Response(status_code=307, headers={"Location": f"{storage.url}/file"})})
    with signed_in(ehr.url) as client:
        assert len(list(exported_lines(client.transport, ExportFile("Patient", f"{ehr.url}/file")))) == 2
    assert (ehr.seen[-1], storage.seen) == (("file", "Bearer secret"), [("file", None)])


@pytest.mark.parametrize(
    ("scheme", "host", "named_by", "expected"),
    [
        ("https", "auth.example", "ehr.example", True),
        ("http", "auth.example", "ehr.example", False),
        ("https", "127.0.0.1", "ehr.example", False),
        ("http", "localhost", "127.0.0.1", True),
    ],
)
def test_where_a_server_may_point(scheme, host, named_by, expected):
    assert is_confidential(scheme, host, named_by) == expected


def test_credentials_are_not_configured_for_plain_http_across_a_network():
    with pytest.raises(ValueError, match="https"):
        SourceSettings(url="http://ehr.example/fhir", token="secret")


def test_pages_in_a_circle_end(server):
    with signed_in(server({"Patient": linking_to("Patient?page=2")}).url) as client, pytest.raises(OutcomeUnknown):
        list(client.search("Patient", {}))


@pytest.mark.parametrize("status", [408, 500, 503])
def test_a_write_that_may_have_happened_is_not_repeated(server, status):
    ehr = server({"Flag": Response(status_code=status)})
    with signed_in(ehr.url) as client, pytest.raises(OutcomeUnknown):
        client.create({"resourceType": "Flag"})
    assert [path for path, _ in ehr.seen] == ["metadata", "Flag"]


def test_a_server_that_declares_nothing_is_still_asked_and_a_bare_404_is_no_deletion(server):
    with signed_in(server({}).url) as client:
        assert "AllergyIntolerance" in client.capabilities.patient_types(client.profile)
        with pytest.raises(Declined) as refusal:
            client.read("Patient", "1")
        assert not isinstance(refusal.value, Gone)


def test_oracles_published_capability_statement_is_recognised(corpus):
    capabilities = Capabilities(json.loads((corpus / "vendor/cerner/capabilitystatement-2020.json").read_bytes()))
    assert (capabilities.profile, capabilities.has_history) == ("oracle", False)
    assert capabilities.can_search("Observation", "patient")


def test_each_behaviour_is_recognised_and_a_token_is_renewed_before_it_expires(site):
    with connected(site.store, "ehr") as client:
        assert client.profile_name == site.behaviour.replace("plain", "standard")
        backend = client.transport.credentials
        assert not any("*" in scope for scope in backend.scopes)
        site.ehr.token_seconds, now = 100, backend.clock()
        tokens = []
        for elapsed in (-85, -10, 0):
            backend.clock = lambda elapsed=elapsed: now + elapsed
            tokens.append(backend.token(client.transport.http))
        assert tokens[0] == tokens[1] != tokens[2]


@only("oracle")
def test_a_client_secret_and_a_fixed_token(site):
    site.ehr.register("gateway", secret="s3cret")
    site.configure(client_secret="wrong")
    with pytest.raises(TokenRefused, match="invalid_client"):
        site.pull()
    site.configure(client_secret="s3cret")
    with connected(site.store, "ehr") as client:
        token = client.transport.credentials.token(client.transport.http)
    site.configure(client_id=None, token=token)
    assert site.pull().changed == 2


@only("epic")
def test_keys_rotate_through_the_served_jwks(site, clock):
    store, (old,) = site.store, client_keys(site.store.home)
    new = create_key(store.home, "RS384", datetime.now(UTC) + timedelta(days=1))
    with serve_in_background(create_app(store)) as port:
        site.ehr.register("gateway", jwks_url=(url := f"http://127.0.0.1:{port}/.well-known/jwks.json"))
        assert [sorted(key.keys() & {"d", "p", "q"}) for key in httpx.get(url).json()["keys"]] == [[], []]
        assert (signing_key(store.home, clock.now).kid, site.pull().changed) == (old.key.kid, 2)
        with pytest.raises(ChartgateError, match="is signing"):
            retire_key(store.home, old.key.kid, clock.now)
        clock.now = new.signs_from
        retire_key(store.home, old.key.kid, clock.now)
        assert (signing_key(store.home, clock.now).kid, site.pull().unchanged) == (new.key.kid, 2)
