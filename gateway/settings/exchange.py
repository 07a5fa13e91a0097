"""The systems that data comes from and goes to."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    HttpUrl,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from connectors.addresses import is_loopback
from gateway.settings.sections import Port, Section, TlsSettings, Url


class MllpSettings(Section):
    host: str = "127.0.0.1"
    port: Port = 2575
    processing: Literal["production", "test"] | None = None
    tls: TlsSettings | None = None
    allow_plaintext: bool = False
    acknowledgements: Literal["one", "as-requested"] = "one"
    idle_seconds: PositiveFloat = 3600
    max_connections: PositiveInt = 256

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.tls and not self.tls.certificate:
            raise ValueError("a listener needs tls.certificate")
        if not is_loopback(self.host):
            if not self.processing:
                raise ValueError('a listener open to the network must set processing to "production" or "test"')
            if not (self.tls or self.allow_plaintext):
                raise ValueError("a listener open to the network needs tls, or allow_plaintext = true")
        return self


class SourceSettings(Section):
    """A FHIR server. With `client_id` and no `client_secret`, it is signed in to with the home's key."""

    url: Url
    moved_from: Url | None = None
    profile: Literal["standard", "epic", "oracle"] | None = None
    patients: list[str] = []
    group: str | None = None
    token: SecretStr | None = None
    client_id: str | None = None
    client_secret: SecretStr | None = None
    token_url: str | None = None
    jwks_url: str | None = None
    scopes: list[str] = []
    requests_per_second: PositiveFloat | None = None
    poll_seconds: NonNegativeFloat = 300
    pull_on_message: bool = False
    callback_url: Url | None = None
    allow_plaintext: bool = False

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.client_secret and not self.client_id:
            raise ValueError("client_secret needs client_id")
        url = HttpUrl(self.url)
        is_exposed = url.scheme == "http" and not is_loopback((url.host or "").strip("[]"))
        if is_exposed and (self.token or self.client_id) and not self.allow_plaintext:
            raise ValueError("credentials over the network need https, or allow_plaintext = true")
        return self


class DestinationSettings(Section):
    """A system that takes approved notes over MLLP."""

    host: str
    port: Port
    processing: Literal["production", "test"]
    authority: Annotated[str, Field(min_length=1)]
    message: Literal["MDM", "ORU"] = "MDM"
    application: str = ""
    facility: str = ""
    tls: TlsSettings | None = None
    allow_plaintext: bool = False

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not (is_loopback(self.host) or self.tls or self.allow_plaintext):
            raise ValueError("sending over the network needs tls, or allow_plaintext = true")
        return self
