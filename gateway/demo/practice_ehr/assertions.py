"""The signed JWT with which a backend client proves itself (SMART App Launch, client-confidential-asymmetric)."""

import time
from dataclasses import dataclass
from typing import Literal

import msgspec
from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwk import import_key
from msgspec import Struct

from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.refusals import InvalidClient

ASSERTION_TYPE = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
ALGORITHMS = ("RS384", "ES384")
MAX_SECONDS_AHEAD = 300
MAX_JTI_LENGTH = 151


class Header(Struct):
    typ: Literal["JWT"]
    kid: str
    jku: str | None = None


class Claims(Struct):
    iss: str
    sub: str
    aud: str
    jti: str
    exp: int


@dataclass(frozen=True)
class Assertion:
    text: str
    header: Header
    claims: Claims

    def check_claims(self, token_url: str) -> None:
        if self.claims.sub != self.claims.iss:
            raise InvalidClient("client_assertion", "iss and sub must both be the client id")
        if self.claims.aud != token_url:
            raise InvalidClient("client_assertion", f"aud must be {token_url}")
        if not 0 < self.claims.exp - time.time() <= MAX_SECONDS_AHEAD:
            raise InvalidClient("client_assertion", f"exp must be within the next {MAX_SECONDS_AHEAD} seconds")
        if not 0 < len(self.claims.jti) <= MAX_JTI_LENGTH:
            raise InvalidClient("client_assertion", f"jti must have 1 to {MAX_JTI_LENGTH} characters")

    def check_signature(self, keys: list[Json]) -> None:
        key = next((key for key in keys if key.get("kid") == self.header.kid), None)
        if key is None:
            raise InvalidClient("client_assertion", "no registered key has its kid")
        try:
            jws.deserialize_compact(self.text, import_key(key), algorithms=ALGORITHMS)
        except (JoseError, KeyError, ValueError) as error:
            raise InvalidClient("client_assertion", "is not signed by that key with RS384 or ES384") from error


def assertion_in(form: dict[str, str]) -> Assertion:
    """Read it, as yet unverified."""
    if form.get("client_assertion_type") != ASSERTION_TYPE:
        raise InvalidClient("client_assertion_type", f"must be {ASSERTION_TYPE}")
    try:
        text = form["client_assertion"]
        parts = jws.extract_compact(text.encode())
        header = msgspec.convert(parts.headers(), Header)
        return Assertion(text, header, msgspec.json.decode(parts.payload, type=Claims))
    except (JoseError, TypeError, ValueError, msgspec.MsgspecError) as error:
        raise InvalidClient("client_assertion", f"is not a well-formed JWT: {error}") from error
