from base64 import urlsafe_b64encode
from uuid import uuid4

import pytest
from fastapi import FastAPI
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from connectors.contracts import Line
from gateway.background_server import serve_in_background
from gateway.store.tables import Event
from tests.samples import rows

EHR, PUBLIC_URL, SERVICE = "https://ehr.invalid", "https://chartgate.invalid", "/cds-services/open-alerts"
KEY, STRANGERS_KEY = (ECKey.generate_key("P-384", {"kid": "one"}) for _ in range(2))


@pytest.fixture(scope="module")
def jwks_url():
    app = FastAPI()
    app.get("/jwks")(lambda: {"keys": [KEY.as_dict(private=False)]})
    with serve_in_background(app) as port:
        yield f"http://127.0.0.1:{port}/jwks"


@pytest.fixture
def site(opened, jwks_url):
    client = f'issuer = "{EHR}"\njwks_url = "{jwks_url}"\nsource = "files"'
    return opened(f'[http]\npublic_url = "{PUBLIC_URL}"\n[http.cds_clients.ehr]\n{client}').with_a_case()


def token(site, key=KEY, alg="ES384", expires_in=300, **changes):
    now = int(site.store.clock().timestamp())
    claims = {"iss": EHR, "aud": PUBLIC_URL + SERVICE, "iat": now, "exp": now + expires_in, "jti": str(uuid4())}
    claims = {name: value for name, value in (claims | changes).items() if value is not None}
    return jwt.encode({"alg": alg, "kid": "one", "typ": "JWT"}, claims, key, algorithms=[alg])


def view(site, signed, patient="ada"):
    context = {"userId": "Practitioner/7", "patientId": patient}
    hook = {"hook": "patient-view", "hookInstance": str(uuid4()), "context": context}
    return site.stranger().post(SERVICE, json=hook, headers={"Authorization": f"Bearer {signed}"})


def test_the_ehr_is_shown_the_patients_open_alerts_most_urgent_first(site):
    site.write("alerts", "Low sodium " * 20, "urgent", "na", (Line("![x](https://other.invalid) <b>"),))
    (service,) = site.stranger().get("/cds-services").json()["services"]
    assert (service["hook"], service["id"]) == ("patient-view", "open-alerts")
    first, second = view(site, token(site)).json()["cards"]
    assert (first["summary"], first["indicator"], second["indicator"]) == ("Critical potassium", "critical", "warning")
    assert first["links"][0]["url"] == f"{PUBLIC_URL}/review/alerts/{site.pages['alerts']}"
    assert len(second["summary"]) < 140
    assert second["detail"] == r"- \!\[x\](https://other.invalid) \<b\>"
    (read,) = rows(site.store, Event, role="cds-client")
    assert (read.actor, read.record) == ("ehr for Practitioner/7", site.ada)


def test_only_the_ehrs_own_id_finds_a_patient(site):
    assert [view(site, token(site), who).json() for who in ("bea", "nobody", "1001", site.ada)] == [{"cards": []}] * 4


def test_a_token_works_once(database, site):
    signed = token(site)
    assert [view(site, signed).status_code for _ in range(2)] == [200, 401]


def test_a_token_that_is_wrong_in_any_way_is_refused(site):
    header = urlsafe_b64encode(b'{"alg":"none","kid":"one"}').decode().rstrip("=")
    wrong = {
        "not a JWT": "x",
        "unsigned": f"{header}.{token(site).split('.')[1]}.",
        "a stranger's key": token(site, STRANGERS_KEY),
        "a shared secret": token(site, OctKey.import_key(KEY.as_dict(private=False)["x"]), "HS256"),
        "another issuer": token(site, iss="https://other.invalid"),
        "another audience": token(site, aud=PUBLIC_URL),
        "expired": token(site, expires_in=-61),
        "long-lived": token(site, expires_in=3601),
        "a time in words": token(site, exp="never"),
        **{f"no {claim}": token(site, **{claim: None}) for claim in ("exp", "iat", "jti", "aud")},
    }
    assert {why: view(site, signed).status_code for why, signed in wrong.items()} == dict.fromkeys(wrong, 401)
