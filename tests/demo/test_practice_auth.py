import pytest
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from joserfc.jwk import ECKey, RSAKey

from fhir_mapping.errors import ChartgateError
from gateway.background_server import serve_in_background
from tests.demo.rehearsal import KEY, VENDORS, key_set, refusal, sign_in, token_form, token_url

RSA_KEY = RSAKey.generate_key(2048, {"kid": "rsa"})


def ask(ehr, http, **changes):
    return http.post(token_url(ehr), data=token_form(ehr, **changes))


@pytest.mark.parametrize("behaviour", ["plain", *VENDORS])
def test_only_discovery_is_open_once_a_client_is_registered(connect, behaviour):
    ehr, http = connect(behaviour)
    del http.headers["Authorization"]
    assert http.get(".well-known/smart-configuration").json()["token_endpoint"] == token_url(ehr)
    assert [http.get(path).status_code for path in ("metadata", "Patient/ann")] == [200, 401]


@pytest.mark.parametrize(("behaviour", "status"), [("plain", 200), ("epic", 401), ("oracle", 401)])
def test_only_the_plain_server_is_open_before_that(connect, behaviour, status):
    ehr, http = connect(behaviour)
    ehr.authority.clients.clear()
    assert http.get("Patient/ann", headers={"Authorization": ""}).status_code == status


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"iss": "other", "sub": "other"}, "no client"),
        ({"sub": "other"}, "iss and sub"),
        ({"aud": "elsewhere"}, "aud"),
        ({"seconds": 310}, "exp"),
        ({"seconds": -1}, "exp"),
        ({"exp": "soon"}, "exp"),
        ({"jti": "j" * 152}, "jti"),
        ({"header": {"kid": "unknown"}}, "kid"),
        ({"header": {"typ": "other"}}, "typ"),
        ({"header": {"jku": "http://127.0.0.1/keys"}}, "jku"),
        ({"key": ECKey.generate_key("P-384", {"kid": KEY.kid})}, "not signed"),
        ({"key": RSA_KEY, "header": {"alg": "RS256"}}, "RS384"),
        ({"key": RSA_KEY, "header": {"alg": "RS384", "kid": KEY.kid}}, "not signed"),
    ],
)
def test_a_bad_assertion_is_explained_by_oracle_but_not_by_epic(connect, changes, named):
    answers = {}
    for vendor in VENDORS:
        ehr, http = connect(vendor)
        ehr.register("app", jwks=key_set(KEY, RSA_KEY))
        answers[vendor] = ask(ehr, http, **changes)
    assert (answers["epic"].status_code, answers["epic"].json()) == (400, {"error": "invalid_client"})
    assert answers["oracle"].status_code == 401
    assert named in answers["oracle"].json()["error_description"]


@pytest.mark.parametrize(
    ("field", "error"),
    [
        ("grant_type", "unsupported_grant_type"),
        ("client_assertion_type", "invalid_client"),
        ("client_assertion", "invalid_client"),
    ],
)
def test_a_malformed_token_request_is_refused(connect, field, error):
    ehr, http = connect("epic")
    assert http.post(token_url(ehr), data=token_form(ehr) | {field: "a.b.c"}).json() == {"error": error}


def test_an_assertion_at_every_limit_works_once(connect):
    ehr, http = connect("epic")
    ehr.register("app", jwks=key_set(KEY, RSA_KEY))
    at_limits = {"key": RSA_KEY, "header": {"alg": "RS384"}, "seconds": 300, "jti": "j" * 151}
    assert [ask(ehr, http, **at_limits).status_code for _ in range(2)] == [200, 400]


def test_hosted_keys_are_fetched_each_time_and_never_through_a_redirect(connect):
    ehr, http = connect("epic")
    keys, host = [KEY], FastAPI()
    host.get("/keys")(lambda: key_set(*keys))
    host.get("/moved")(lambda: RedirectResponse("/keys"))
    with serve_in_background(host) as port:
        ehr.register("app", jwks_url=f"http://127.0.0.1:{port}/moved")
        assert ask(ehr, http).status_code == 400
        ehr.register("app", jwks_url=f"http://127.0.0.1:{port}/keys")
        assert ask(ehr, http).status_code == 200
        keys[:] = [RSA_KEY]
        assert ask(ehr, http).status_code == 400


def test_keys_hosted_on_another_machine_cannot_be_registered(connect):
    ehr, _ = connect("epic")
    with pytest.raises(ChartgateError, match="only from this machine"):
        ehr.register("app", jwks_url="https://keys.invalid/jwks.json")


@pytest.mark.parametrize(
    ("vendor", "auth", "status"),
    [("oracle", ("app", "s"), 200), ("oracle", ("app", "x"), 401), ("oracle", None, 401), ("epic", ("app", "s"), 400)],
)
def test_oracle_takes_a_secret_and_epic_does_not(connect, vendor, auth, status):
    ehr, http = connect(vendor)
    ehr.register("app", secret="s")
    form = {"grant_type": "client_credentials", "scope": "system/Patient.read"}
    assert http.post(token_url(ehr), data=form, auth=auth).status_code == status


def test_epic_grants_what_is_registered_and_gives_an_empty_403_for_the_rest(connect):
    ehr, http = connect("epic", scopes=["system/Encounter.rs"])
    assert ask(ehr, http, scope="system/Patient.read").json()["scope"] == "system/Encounter.read"
    forbidden = http.get("Patient/ann")
    assert (forbidden.status_code, forbidden.content) == (403, b"")


def test_oracle_grants_only_what_is_both_listed_and_registered(connect):
    ehr, http = connect("oracle", scopes=["system/Patient.read", "system/Encounter.read"])
    for scope in ("", "system/*.read", "system/Patient.*", "system/Goal.read"):
        assert ask(ehr, http, scope=scope).json()["error"] == "invalid_scope"
    answer = ask(ehr, http, scope="system/Patient.rs system/Goal.read").json()
    http.headers["Authorization"] = f"Bearer {answer['access_token']}"
    assert (answer["scope"], http.get("Patient/ann").status_code) == ("system/Patient.rs", 200)
    assert refusal(http.get("Encounter/ann-visit")) == "403 forbidden"


@pytest.mark.parametrize(("vendor", "seconds"), [("epic", 3600), ("oracle", 570)])
def test_a_token_ends_with_its_lifetime_or_on_demand(connect, vendor, seconds):
    ehr, http = connect(vendor)
    ehr.faults.expire_tokens()
    assert http.get("Patient/ann").status_code == 401
    assert (sign_in(ehr, http)["expires_in"], http.get("Patient/ann").status_code) == (seconds, 200)
    ehr.token_seconds = 0
    assert (sign_in(ehr, http)["expires_in"], http.get("Patient/ann").status_code) == (0, 401)
