from datetime import timedelta

import httpx
import pytest

from connectors.tls import client_context
from fhir_mapping.errors import ChartgateError
from gateway.settings import checked_settings
from gateway.store.credentials import accounts
from gateway.store.credentials.accounts import add_account, remove_account, set_password
from gateway.store.credentials.sign_ins import Person
from gateway.store.credentials.tokens import issue_token
from gateway.store.tables import AuthoredPage, Event
from gateway.store.tables.accounts import Account, SignIn, SignInAttempt
from gateway.web.api import engineering
from tests.samples import OPERATOR, rows
from tests.sync.test_listener import certificates  # noqa: F401
from tests.web.hospital import PASSWORD, with_password

TESTER = Person("Dr Tester", ("clinician",), username="tester")


@pytest.fixture
def site(hospital):
    add_account(hospital.store, OPERATOR, TESTER, PASSWORD)
    return hospital


def is_signed_in(client, **headers):
    return client.get("/api/me", headers=headers).status_code == 200


def test_a_password_signs_in_on_any_gateway_and_no_secret_is_stored(database, site, opened):
    client = site.stranger()
    answer = with_password(client, " Tester", next="/patients?search=a")
    assert answer.headers["Location"] == "/patients?search=a"
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert client.get(f"{opened().url}/api/me").json()["name"] == "Dr Tester (tester)"
    stored = repr([rows(site.store, table) for table in (Account, SignIn, Event)])
    assert (PASSWORD in stored, client.cookies["chartgate_session"] in stored) == (False, False)


@pytest.mark.parametrize("elsewhere", ["//other.invalid", "https://other.invalid", "/\\other.invalid", "/\t/other"])
def test_signing_in_never_leads_off_the_site(site, elsewhere):
    assert with_password(site.stranger(), "tester", next=elsewhere).headers["Location"] == "/"


def test_guessing_is_throttled_alike_for_known_and_unknown_names(database, site, clock):
    client = site.stranger()
    for username in ("tester", "my secret password"):
        assert [with_password(client, username, "wrong").status_code for _ in range(6)] == [401] * 5 + [429]
    assert with_password(client, "tester").status_code == 429
    assert "my secret" not in repr([rows(site.store, Event), rows(site.store, SignInAttempt)])
    clock.advance(minutes=15)
    assert with_password(client, "tester").status_code == 303


@pytest.mark.parametrize(("proxies", "from_elsewhere"), [('["127.0.0.1"]', 303), ("[]", 429)])
def test_a_guesser_locks_out_only_their_own_address(site, opened, monkeypatch, proxies, from_elsewhere):
    monkeypatch.setattr(accounts, "FAILURES_OF_NAME_AT_ADDRESS", 1)
    proxied = opened(f"[http]\nproxies = {proxies}")
    guesser, owner = (proxied.stranger(**{"X-Forwarded-For": f"192.0.2.{number}"}) for number in (1, 2))
    assert [with_password(guesser, "tester", "wrong").status_code for _ in range(2)] == [401, 429]
    assert with_password(owner, "tester").status_code == from_elsewhere


@pytest.mark.parametrize(("limit", "varied"), [("FAILURES_OF_NAME", "address"), ("FAILURES_AT_ADDRESS", "username")])
def test_guesses_spread_over_addresses_or_names_are_throttled_too(site, monkeypatch, limit, varied):
    monkeypatch.setattr(accounts, limit, 2)
    for number, refusal in enumerate([accounts.WrongPassword] * 2 + [accounts.Throttled]):
        with pytest.raises(refusal):
            accounts.sign_in_with_password(
                site.store, **{"username": "tester", "password": "wrong", "address": "a", varied: str(number)}
            )


def test_a_session_ends_when_idle_whatever_its_pages_ask_for_by_themselves(hospital, clock):
    busy, idle = hospital.person("clinician"), hospital.person("clinician")
    clock.advance(minutes=14)
    assert is_signed_in(busy)
    assert idle.get("/board", headers={"Chartgate-Background": "1"}).status_code == 200
    assert idle.get("/api/events?follow=false").status_code == 200
    clock.advance(minutes=1)
    assert (is_signed_in(busy), is_signed_in(idle)) == (True, False)
    assert idle.get("/board").headers["Location"] == "/sign-in?next=/board&ended=1"


def test_a_session_ends_after_its_hours_however_busy(opened, clock):
    client = opened("[http]\nsession_hours = 0.25").person("auditor")
    clock.advance(minutes=10)
    assert is_signed_in(client)
    clock.advance(minutes=5)
    assert not is_signed_in(client)


def test_signing_out_a_new_password_and_removal_each_end_a_session(site):
    client = site.person("clinician")
    copied = site.stranger(Cookie=f"chartgate_session={client.cookies['chartgate_session']}")
    assert is_signed_in(copied)
    client.post("/sign-out", data={"csrf": client.csrf})
    assert not is_signed_in(copied)
    for change in (lambda *whose: set_password(*whose, PASSWORD), remove_account):
        with_password(client, "tester")
        assert is_signed_in(client)
        change(site.store, OPERATOR, "tester")
        assert not is_signed_in(client)


def test_a_link_works_once_and_soon_and_is_no_session_itself(hospital, clock):
    first, late = hospital.link("clinician", "engineer"), hospital.link("auditor")
    assert not is_signed_in(hospital.stranger(Cookie=f"chartgate_session={first.rpartition('/')[2]}"))
    assert [hospital.stranger().get(first).status_code for _ in range(2)] == [303, 401]
    clock.advance(minutes=15)
    assert hospital.stranger().get(late).status_code == 401


def test_another_site_cannot_act_with_a_persons_cookie(ward):
    client, other, url = ward.person("clinician"), ward.person("clinician"), f"/alerts/{ward.pages['alerts']}/resolve"
    del client.headers["X-CSRF-Token"]
    for csrf, site in (("", "same-origin"), (other.csrf, "same-origin"), (client.csrf, "cross-site")):
        headers = {"Sec-Fetch-Site": site, "X-CSRF-Token": csrf}
        assert client.post(f"/review{url}", data={"version": 1, "csrf": csrf}, headers=headers).status_code == 403
        assert client.post(f"/api{url}", json={"version": 1}, headers=headers).status_code == 403
    assert rows(ward.store, AuthoredPage, status="resolved") == []
    assert client.post(f"/review{url}", data={"version": 1, "csrf": client.csrf}).status_code == 303


def test_a_body_is_bounded_and_is_not_read_for_a_stranger(ward):
    url, client = f"/api/patients/{ward.ada}/questions", ward.person("clinician")
    json = {"Content-Type": "application/json"}
    assert ward.stranger().post(url, content=b"{not json", headers=json).status_code == 401
    assert client.post(url, content=b"[" * 100_000, headers=json).status_code in (400, 422)
    assert client.post(url, content=iter([b" " * 2**19] * 3), headers=json).status_code == 413
    assert ward.stranger().post("/sign-in", data={"username": "x" * 2**20}).status_code == 413


def test_every_answer_has_the_strict_headers_and_a_fault_leaks_nothing(hospital, monkeypatch, capfd):
    monkeypatch.setattr(engineering, "feeds", lambda _: int("Ada Quill"))
    client = hospital.person("engineer")
    answers = [client.get(path) for path in ("/sources", "/messages", "/api/me", "/nothing", "/static/console.js")]
    assert [answer.status_code for answer in answers] == [500, 200, 200, 404, 200]
    for answer in answers:
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
        assert answer.headers["Cache-Control"] == "no-store"
    logged = capfd.readouterr().err
    assert ("ValueError" in logged, "Quill" in logged + answers[0].text) == (True, False)


def test_listening_beyond_loopback_needs_tls_or_a_setting():
    with pytest.raises(ChartgateError, match="needs tls, or allow_plaintext"):
        checked_settings({"http": {"host": "192.0.2.1"}}, "settings")
    for way in ({"allow_plaintext": True}, {"tls": {"certificate": "server.pem"}}):
        assert checked_settings({"http": {"host": "192.0.2.1", **way}}, "settings").http.host == "192.0.2.1"


def test_over_tls_the_cookie_is_secure(opened, certificates):  # noqa: F811
    certificate, key = certificates[0]
    link = opened(f'[http.tls]\ncertificate = "{certificate}"\nkey = "{key}"').link("auditor")
    answer = httpx.get(link.replace("http:", "https:"), verify=client_context(None, None, certificate), trust_env=False)
    assert "Secure" in answer.headers["Set-Cookie"].split("; ")
    assert "Strict-Transport-Security" in answer.headers


@pytest.mark.parametrize(("roles", "record"), [(("patient",), ""), (("patient", "auditor"), "a"), (("auditor",), "a")])
def test_a_patient_has_one_chart_and_nobody_else_has_one(hospital, roles, record):
    with pytest.raises(ChartgateError, match="one chart"):
        Person("Someone", roles, record)
    with pytest.raises(ChartgateError, match="one chart"):
        issue_token(hospital.store, OPERATOR, "phone", "device", timedelta(days=1))


def test_the_commands_add_link_and_sign_out(opened, chartgate):
    add = "accounts", "add", "tester", "--role", "engineer", "--role", "auditor"
    site = opened()
    client = site.stranger()
    assert "12 to 1,024 characters" in chartgate(*add, typed="short\n", status=1).stderr
    chartgate(*add, typed=f"{PASSWORD}\n")
    with_password(client, "tester")
    assert client.get("/api/me").json()["roles"] == ["engineer", "auditor"]
    chartgate("accounts", "sign-out", "tester")
    assert not is_signed_in(client)
    link = chartgate("accounts", "link", "Dr Tester", "--role", "clinician").stdout.strip()
    client.get(link.replace("http://127.0.0.1:8000", site.url))
    assert client.get("/").headers["Location"] == "/board"
