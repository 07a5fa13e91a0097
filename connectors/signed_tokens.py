"""Checking a JWT against the keys that its issuer publishes."""

import time
from datetime import datetime
from threading import Lock
from typing import Any

import httpx
import msgspec
from joserfc import jws, jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from connectors.bounded_http import bounded_client
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json

# Never `none`, and none with a shared secret, for which a public key could be passed off.
ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
CLOCK_SKEW_SECONDS = 60
MAX_ANSWER_BYTES = 2**20
KEYS_KEPT_SECONDS = 300
# An unknown key may be a new one. It must not let a stranger make us call the issuer at will.
LEAST_SECONDS_BETWEEN_FETCHES = 10

_REGISTRY = jws.JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
_UNREADABLE = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)


class BadToken(ChartgateError):
    def __init__(self, cause: str) -> None:
        super().__init__("the signed token", cause)


class IssuerUnavailable(ChartgateError):
    pass


class Issuer:
    def __init__(self, name: str, jwks_url: str) -> None:
        self.name = name
        self._jwks_url = jwks_url
        self._keys: KeySet | None = None
        self._tried_at = -float("inf")
        self._fetching = Lock()

    def claims_of(self, token: str, audience: str, now: datetime) -> Json:
        """Once its signature, issuer, audience and times have been checked. A key that it points to is ignored."""
        try:
            key_id = jws.extract_compact(token.encode(), registry=_REGISTRY).headers().get("kid")
            claims = jwt.decode(token, self._current_keys(key_id), registry=_REGISTRY).claims
            jwt.JWTClaimsRegistry(
                now=int(now.timestamp()),
                leeway=CLOCK_SKEW_SECONDS,
                iss={"essential": True, "value": self.name},
                aud={"essential": True, "value": audience},
                exp={"essential": True},
                iat={"essential": True},
            ).validate(claims)
        except _UNREADABLE as error:
            raise BadToken(
                f"it does not verify ({getattr(error, 'description', '') or type(error).__name__})"
            ) from None
        return claims

    def _current_keys(self, key_id: object) -> KeySet:
        with self._fetching:
            is_known = self._keys and (key_id is None or any(key.kid == key_id for key in self._keys))
            if time.monotonic() - self._tried_at > (KEYS_KEPT_SECONDS if is_known else LEAST_SECONDS_BETWEEN_FETCHES):
                self._tried_at, self._keys = time.monotonic(), None
                published: Any = ask_issuer("GET", self._jwks_url)
                self._keys = KeySet.import_key_set(published)
            if not self._keys:
                raise IssuerUnavailable(self._jwks_url, "its keys could not be had a moment ago")
            return self._keys


def claimed_issuer(token: str) -> str:
    """Unchecked. It says only whose keys to check the token with."""
    try:
        return str(msgspec.json.decode(jws.extract_compact(token.encode(), registry=_REGISTRY).payload)["iss"])
    except _UNREADABLE:
        raise BadToken("it is not a JWT with an issuer") from None


def ask_issuer(method: str, url: str, **options: Any) -> Json:
    try:
        with bounded_client(MAX_ANSWER_BYTES, timeout=10, trust_env=False) as client:
            response = client.request(method, url, **options)
        if not response.is_success:
            raise IssuerUnavailable(url, f"it answered HTTP {response.status_code}")
        return msgspec.json.decode(response.content, type=Json)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, RecursionError) as error:
        raise IssuerUnavailable(url, f"it gave no usable answer ({type(error).__name__})") from None
