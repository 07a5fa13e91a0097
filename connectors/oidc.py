"""Signing a person in at an OpenID Connect provider: the authorization code flow, with PKCE."""

from base64 import urlsafe_b64encode
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from urllib.parse import quote, urlsplit

import httpx

from connectors.addresses import is_confidential
from connectors.signed_tokens import BadToken, Issuer, IssuerUnavailable, ask_issuer
from fhir_mapping.exact_json import Json

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


@dataclass(frozen=True)
class Attempt:
    """The secrets that tie a provider's answer to the browser that asked for it."""

    state: str
    nonce: str
    verifier: str


@dataclass
class Provider:
    issuer: str
    client_id: str
    client_secret: str | None
    scopes: list[str]
    redirect_uri: str

    def sign_in_url(self, attempt: Attempt) -> str:
        challenge = urlsafe_b64encode(sha256(attempt.verifier.encode()).digest()).rstrip(b"=").decode()
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": self.redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *self.scopes])),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            # On a shared workstation, the provider's own session would undo our idle time-out.
            "prompt": "login",
        }
        return str(httpx.URL(self._configuration["authorization_endpoint"]).copy_merge_params(query))

    def claims_for(self, code: str, attempt: Attempt, now: datetime) -> Json:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self.redirect_uri,
            "code_verifier": attempt.verifier,
        }
        if self.client_secret:
            proof: Json = {"data": form, "auth": (quote(self.client_id, ""), quote(self.client_secret, ""))}
        else:
            proof = {"data": form | {"client_id": self.client_id}}
        tokens = ask_issuer("POST", self._configuration["token_endpoint"], **proof)
        claims = self._signer.claims_of(str(tokens.get("id_token")), self.client_id, now)
        is_ours = claims.get("nonce") == attempt.nonce and claims.get("azp", self.client_id) == self.client_id
        if not (is_ours and claims.get("sub")):
            raise BadToken("it was not made for this sign-in")
        return claims

    @cached_property
    def _signer(self) -> Issuer:
        return Issuer(self._configuration["issuer"], self._configuration["jwks_uri"])

    @cached_property
    def _configuration(self) -> Json:
        found = ask_issuer("GET", f"{self.issuer.rstrip('/')}/.well-known/openid-configuration")
        if str(found.get("issuer")).rstrip("/") != self.issuer.rstrip("/"):
            raise IssuerUnavailable(self.issuer, "its configuration names another issuer")
        for name in _ENDPOINTS:
            url = urlsplit(str(found.get(name)))
            if not is_confidential(url.scheme, url.hostname or "", named_by=urlsplit(self.issuer).hostname or ""):
                raise IssuerUnavailable(self.issuer, f"its {name} is missing, or is not https")
        return found
