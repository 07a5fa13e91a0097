"""Against oidc-provider-mock, an independent provider built on Authlib."""

from base64 import urlsafe_b64encode
from datetime import UTC, datetime
from hashlib import sha256

import httpx
import pytest
from oidc_provider_mock import run_server_in_thread

from connectors import oidc
from gateway.store.tables import Event
from tests.samples import rows

# The provider's own libraries warn about each other.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

PUBLIC_URL = "http://localhost:8000"


@pytest.fixture(scope="module")
def issuer():
    with run_server_in_thread(require_nonce=True) as server:
        yield f"http://localhost:{server.server_port}"


@pytest.fixture
def site(opened, issuer):
    settings = f"""
        [http]
        public_url = "{PUBLIC_URL}"
        [http.oidc]
        issuer = "{issuer}"
        client_id = "chartgate"
        client_secret = "a secret"
        roles = {{ doctors = "clinician", interfaces = "engineer", portal = "patient" }}
    """
    return opened(settings, lambda: datetime.now(UTC)).with_a_case()


def callback_for(client, issuer, tampered=None, **claims):
    """Where the provider sends the browser once this person has signed in there."""
    httpx.put(f"{issuer}/users/u1", json=claims, trust_env=False).raise_for_status()
    client.asked = httpx.URL(client.get("/sign-in/provider?next=/runs").headers["Location"])
    answer = httpx.post(client.asked.copy_merge_params(tampered or {}), data={"sub": "u1"}, trust_env=False)
    return answer.headers["Location"].removeprefix(PUBLIC_URL)


def test_groups_become_roles(site, issuer, monkeypatch):
    sent, ask = [], oidc.ask_issuer
    monkeypatch.setattr(oidc, "ask_issuer", lambda *where, **how: sent.append(how) or ask(*where, **how))
    client, groups = site.stranger(), ["doctors", "interfaces", "canteen"]
    callback = callback_for(client, issuer, name="Dr Tester", email="tester@example.org", groups=groups)
    assert client.get(callback).headers["Location"] == "/runs"
    me = client.get("/api/me").json()
    assert (me["name"], me["roles"]) == ("Dr Tester (tester@example.org)", ["clinician", "engineer"])
    # This provider does not check PKCE, so the test does.
    challenge = urlsafe_b64encode(sha256(sent[-1]["data"]["code_verifier"].encode()).digest())
    assert client.asked.params["code_challenge"] == challenge.decode().rstrip("=")
    assert client.get(callback).status_code == 401


def test_a_patient_gets_the_chart_that_the_provider_names(site, issuer):
    client = site.stranger()
    client.get(callback_for(client, issuer, groups="portal", patient="1002"))
    assert client.get("/api/me").json()["patient"] == site.bea


@pytest.mark.parametrize("claims", [{"groups": ["canteen"], "patient": "1002"}, {"groups": ["portal"]}, {}])
def test_someone_with_no_role_is_turned_away_and_recorded(site, issuer, claims):
    client = site.stranger()
    assert client.get(callback_for(client, issuer, **claims)).status_code == 403
    assert client.get("/api/me").status_code == 401
    assert [event.actor for event in rows(site.store, Event, action="refused sign in")] == ["u1"]


@pytest.mark.parametrize("tampered", [{"state": "other"}, {"nonce": "other"}, {"client_id": "other"}])
def test_an_answer_to_another_request_signs_nobody_in(site, issuer, tampered):
    client = site.stranger()
    assert client.get(callback_for(client, issuer, tampered, groups=["doctors"])).status_code in (401, 503)
    assert client.get("/api/me").status_code == 401


def test_an_answer_for_another_browser_signs_nobody_in(site, issuer):
    victim = site.stranger()
    victim.get("/sign-in/provider")
    assert victim.get(callback_for(site.stranger(), issuer, groups=["doctors"])).status_code == 401
