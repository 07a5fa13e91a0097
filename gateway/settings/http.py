"""The console and the API, and who may use them."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, IPvAnyNetwork, SecretStr, model_validator

from connectors.addresses import is_loopback
from gateway.settings.sections import Name, Port, Section, TlsSettings, Url, encrypted_or_local

PersonRole = Literal["clinician", "engineer", "auditor", "patient"]
SafeUrl = Annotated[str, AfterValidator(encrypted_or_local)]


class OidcSettings(Section):
    issuer: SafeUrl
    client_id: str
    client_secret: SecretStr | None = None
    scopes: list[str] = ["profile", "email"]
    roles_claim: str = "groups"
    roles: Annotated[dict[str, PersonRole], Field(min_length=1)]
    """The role that each value of `roles_claim` gives. Anyone with none of them is turned away."""
    patient_claim: str = "patient"


class CdsClientSettings(Section):
    """An EHR that calls the CDS Hooks service."""

    issuer: str
    jwks_url: SafeUrl
    source: str
    """The source whose Patient ids it sends."""


class HttpSettings(Section):
    host: str = "127.0.0.1"
    port: Port = 8000
    tls: TlsSettings | None = None
    allow_plaintext: bool = False
    public_url: Url = ""
    proxies: list[IPvAnyNetwork] = []
    """Those whose X-Forwarded-For is believed."""
    idle_minutes: Annotated[float, Field(gt=0, le=1440)] = 15
    session_hours: Annotated[float, Field(gt=0, le=168)] = 12
    oidc: OidcSettings | None = None
    cds_clients: dict[Name, CdsClientSettings] = {}

    @property
    def is_encrypted(self) -> bool:
        """As browsers see it, which may be through a proxy."""
        return bool(self.tls) or self.public_url.startswith("https:")

    def address(self, port: int) -> str:
        """Where it listens."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{port}"

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.tls and not self.tls.certificate:
            raise ValueError("a listener needs tls.certificate")
        if not (is_loopback(self.host) or self.tls or self.allow_plaintext):
            raise ValueError("a listener open to the network needs tls, or allow_plaintext = true")
        if (self.oidc or self.cds_clients) and not self.public_url:
            raise ValueError("set public_url, the address at which browsers and the EHR reach the gateway")
        return self
