"""Keys, tokens and accounts, from their making to their end."""

import json

import pytest

from gateway.store.credentials.accounts import WrongPassword, sign_in_with_password
from gateway.store.credentials.tokens import bearer_of
from gateway.store.store import Store


@pytest.fixture
def store(migrated_home):
    with Store(migrated_home) as store:
        yield store


def test_a_key_is_published_before_it_signs_and_cannot_be_retired_while_it_does(chartgate, store):
    def create(*options):
        return chartgate("keys", "create", "--algorithm", "es384", *options).stdout.split()[1]

    def published():
        return {key["kid"] for key in json.loads(chartgate("keys", "jwks").stdout)["keys"]}

    def signing():
        return [line.split()[0] for line in chartgate("keys", "list").stdout.splitlines() if line.endswith("yes")]

    first, tomorrows = create(), create()
    assert (published(), signing()) == ({first, tomorrows}, [first])
    assert "this key is signing" in chartgate("keys", "retire", first, status=1).stderr
    urgent = create("--now")
    chartgate("keys", "retire", first)
    assert (published(), signing()) == ({urgent}, [urgent])


def test_a_token_works_until_it_is_revoked_and_is_never_shown_again(chartgate, store):
    secret = chartgate("tokens", "create", "dashboard", "--role", "engineer", "--read-only").stdout.strip()
    listed, bearer = chartgate("tokens", "list").stdout, bearer_of(store, secret)
    assert ("engineer (read only)" in listed, secret in listed) == (True, False)
    assert (bearer.may("read", "outbox"), bearer.may("file", "outbox")) == (True, False)
    chartgate("tokens", "revoke", "dashboard")
    assert bearer_of(store, secret) is None
    assert "the name is empty" in chartgate("tokens", "create", " ", status=1).stderr
    assert "no token has this name" in chartgate("tokens", "revoke", "dashboard", status=1).stderr


def test_a_password_works_until_it_is_changed_or_its_account_is_removed(chartgate, store):
    def works(password):
        try:
            return bool(sign_in_with_password(store, "tester", password, "127.0.0.1"))
        except WrongPassword:
            return False

    chartgate("accounts", "add", "tester", "--role", "clinician", "--name", "Dr Tester", typed="the first password\n")
    assert "Dr Tester" in chartgate("accounts", "list").stdout
    chartgate("accounts", "password", "tester", typed="the second password\r\n")
    assert (works("the first password"), works("the second password")) == (False, True)
    chartgate("accounts", "remove", "tester")
    assert not works("the second password")
