"""Access tokens: SMART Backend Services, with a signed assertion or a client secret."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Protocol

import httpx
from joserfc import jwt
from joserfc.jwk import ECKey, RSAKey

from connectors.bounded_http import json_in
from connectors.failures import NotSent
from fhir_mapping.exact_json import Json
from fhir_mapping.wording import clip, one_line

ASSERTION_SECONDS = 240
RENEW_AT = 0.8
"""Of a token's life."""


class TokenRefused(NotSent):
    """The authorisation server gave no token."""


class Credentials(Protocol):
    def token(self, http: httpx.Client, refused: str | None = None) -> str:
        """A token to send now. `refused` is one that the server has just turned away."""


@dataclass(frozen=True)
class FixedToken:
    value: str = field(repr=False)

    def token(self, http: httpx.Client, refused: str | None = None) -> str:
        return self.value


@dataclass
class BackendClient:
    client_id: str
    token_url: str
    scopes: list[str]
    proof: RSAKey | ECKey | str = field(repr=False)
    """A private key, or a client secret."""
    jwks_url: str | None = None
    clock: Callable[[], float] = time.time
    granted_scopes: list[str] | None = None
    _token: str = field(default="", repr=False)
    _renew_at: float = 0
    _lock: Lock = field(default_factory=Lock)

    def token(self, http: httpx.Client, refused: str | None = None) -> str:
        with self._lock:
            if refused == self._token or self.clock() >= self._renew_at:
                asked_at, grant = self.clock(), self._grant(http)
                self._token = grant["access_token"]
                self._renew_at = asked_at + RENEW_AT * _seconds(grant.get("expires_in"))
                self.granted_scopes = grant["scope"].split() if isinstance(grant.get("scope"), str) else None
            return self._token

    def _grant(self, http: httpx.Client) -> Json:
        response = self._ask(http)
        grant = json_in(response)
        if not response.is_success and "error" not in grant:
            # Epic now and then fails a renewal with a bare 400.
            response = self._ask(http)
            grant = json_in(response)
        if response.is_success and isinstance(grant.get("access_token"), str):
            return grant
        reason = " ".join(str(grant[part]) for part in ("error", "error_description") if part in grant)
        cause = f"no token, HTTP {response.status_code}: {clip(one_line(reason), 200) or 'no reason given'}"
        raise TokenRefused(self.token_url, cause, "`chartgate doctor` gives the likely causes")

    def _ask(self, http: httpx.Client) -> httpx.Response:
        form = {"grant_type": "client_credentials", "scope": " ".join(self.scopes)}
        headers = {"Accept": "application/json"}
        try:
            if isinstance(self.proof, str):
                return http.post(self.token_url, data=form, headers=headers, auth=(self.client_id, self.proof))
            form["client_assertion_type"] = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
            form["client_assertion"] = self._assertion(self.proof)
            return http.post(self.token_url, data=form, headers=headers)
        except httpx.HTTPError as error:
            raise TokenRefused(self.token_url, f"no token: {error or type(error).__name__}") from None

    def _assertion(self, key: RSAKey | ECKey) -> str:
        algorithm, now = "RS384" if isinstance(key, RSAKey) else "ES384", int(self.clock())
        header = {"alg": algorithm, "typ": "JWT", "kid": key.kid} | ({"jku": self.jwks_url} if self.jwks_url else {})
        claims = {"iss": self.client_id, "sub": self.client_id, "aud": self.token_url, "jti": secrets.token_hex(16)}
        return jwt.encode(header, claims | {"exp": now + ASSERTION_SECONDS}, key, algorithms=[algorithm])


def _seconds(expires_in: object) -> float:
    """A token whose life is not stated is renewed soon."""
    return float(str(expires_in)) if str(expires_in).replace(".", "", 1).isdecimal() else 300
