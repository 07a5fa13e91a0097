"""The authorization server: it knows the clients, and issues and recognises their tokens."""

import time
from base64 import b64decode
from dataclasses import dataclass
from secrets import compare_digest, token_urlsafe
from urllib.parse import unquote_plus

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.assertions import Claims, assertion_in
from gateway.demo.practice_ehr.behaviours import Behaviour
from gateway.demo.practice_ehr.clients import Client
from gateway.demo.practice_ehr.refusals import InvalidClient, TokenRefusal, Unauthenticated
from gateway.demo.practice_ehr.scopes import Scope, granted_scopes


@dataclass(frozen=True)
class Grant:
    client_id: str
    scopes: list[Scope]
    expires: float


class Authority:
    def __init__(self, behaviour: Behaviour) -> None:
        self.clients: dict[str, Client] = {}
        self._behaviour = behaviour
        self._grants: dict[str, Grant] = {}
        self._used_jtis: set[tuple[str, str]] = set()

    async def authenticate(self, form: dict[str, str], authorization: str, token_url: str) -> Client:
        if form.get("grant_type") != "client_credentials":
            raise TokenRefusal("grant_type", "must be client_credentials")
        method = "private_key_jwt" if "client_assertion" in form else "client_secret_basic"
        if method not in self._behaviour.auth.methods:
            raise InvalidClient("token request", f"{method} is not accepted here")
        if method == "private_key_jwt":
            return await self._client_by_assertion(form, token_url)
        return self._client_by_secret(authorization)

    def issue_token(self, client: Client, requested_scope: str, seconds: int) -> Json:
        token, scopes = token_urlsafe(), granted_scopes(self._behaviour, client.scopes, requested_scope)
        self._grants[token] = Grant(client.id, scopes, time.monotonic() + seconds)
        scope = " ".join(map(str, scopes))
        return {"access_token": token, "token_type": "Bearer", "expires_in": seconds, "scope": scope}

    def expire_tokens(self) -> None:
        self._grants.clear()

    def grant_for(self, authorization: str) -> Grant | None:
        """None where the server is open to all."""
        if not (self._behaviour.auth.always_required or self.clients):
            return None
        grant = self._grants.get(_credentials(authorization, "bearer"))
        if grant is None or grant.expires <= time.monotonic():
            challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
            raise Unauthenticated("Authorization", "the bearer token is missing or expired", headers=challenge)
        return grant

    async def _client_by_assertion(self, form: dict[str, str], token_url: str) -> Client:
        assertion = assertion_in(form)
        client = self._client(assertion.claims.iss)
        if assertion.header.jku not in (None, client.jwks_url):
            raise InvalidClient("client_assertion", "jku is not the registered JWKS URL")
        assertion.check_claims(token_url)
        assertion.check_signature(await client.keys())
        self._spend_jti(assertion.claims)
        return client

    def _spend_jti(self, claims: Claims) -> None:
        if (claims.iss, claims.jti) in self._used_jtis:
            raise InvalidClient("client_assertion", "its jti has been used before")
        self._used_jtis.add((claims.iss, claims.jti))

    def _client_by_secret(self, authorization: str) -> Client:
        try:
            pair = b64decode(_credentials(authorization, "basic")).decode()
            # RFC 6749, section 2.3.1: each half is form-encoded first.
            client_id, secret = map(unquote_plus, pair.split(":", 1))
        except ValueError as error:
            raise InvalidClient("token request", "has neither an assertion nor Basic credentials") from error
        client = self._client(client_id)
        if not client.secret or not compare_digest(secret.encode(), client.secret.encode()):
            raise InvalidClient("token request", "the secret is wrong")
        return client

    def _client(self, client_id: str) -> Client:
        if client_id not in self.clients:
            raise InvalidClient("token request", "no client is registered under that id")
        return self.clients[client_id]


def _credentials(authorization: str, wanted_scheme: str) -> str:
    scheme, _, credentials = authorization.partition(" ")
    return credentials if scheme.lower() == wanted_scheme else ""
