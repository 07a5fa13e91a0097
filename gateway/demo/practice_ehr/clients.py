"""A registered app, and where its keys come from."""

from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import msgspec

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json
from gateway.demo.practice_ehr.refusals import InvalidClient

LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")


class KeySet(msgspec.Struct):
    keys: list[Json] = []


@dataclass(frozen=True)
class Client:
    id: str
    jwks: Json | None
    jwks_url: str | None
    secret: str | None
    scopes: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.jwks_url and urlsplit(self.jwks_url).hostname not in LOOPBACK_HOSTS:
            raise ChartgateError("jwks_url", "the practice EHR fetches only from this machine", "use 127.0.0.1")

    async def keys(self) -> list[Json]:
        """A hosted set is fetched every time, so a rotation takes effect at once."""
        try:
            return msgspec.convert(await _fetch(self.jwks_url) if self.jwks_url else self.jwks or {}, KeySet).keys
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, msgspec.ValidationError) as error:
            raise InvalidClient("JWKS", "cannot be read", "its URL must give the keys without redirecting") from error


async def _fetch(url: str) -> object:
    async with httpx.AsyncClient(trust_env=False, follow_redirects=False) as http:
        return (await http.get(url)).raise_for_status().json()
