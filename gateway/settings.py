"""Settings, from the home's optional `chartgate.toml` and from `CHARTGATE_*` variables, which win."""

import tomllib
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict
from tzlocal import get_localzone_name

from connectors.addresses import is_loopback
from connectors.model.settings import ModelSettings
from fhir_mapping.errors import ChartgateError
from fhir_mapping.v2 import Header, SenderSettings
from gateway.home import Home
from skills.tables import KNOWN_TABLES, Tables


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, OSError):
        raise ValueError("not an IANA time zone such as America/Chicago") from None


def _fit_their_tables(overrides: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A mistyped threshold must stop the gateway now, not a run in an emergency."""
    for name in overrides:
        import_module("skills.library")
        if name not in KNOWN_TABLES:
            raise ValueError(f"there is no table named {name}; there are {', '.join(sorted(KNOWN_TABLES))}")
        Tables(overrides)[KNOWN_TABLES[name]]
    return overrides


def base_url(text: str) -> str:
    url = HttpUrl(text)
    if url.username or url.query:
        raise ValueError("a base URL has no user name, password or query")
    return str(url).rstrip("/")


Url = Annotated[str, AfterValidator(base_url)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Port = Annotated[int, Field(ge=0, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class HttpSettings(Section):
    port: Port = 8000


class TlsSettings(Section):
    certificate: Path | None = None
    key: Path | None = None
    trusted: Path | None = None
    """The authority that must have signed the other side's certificate."""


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


class AgentSettings(Section):
    allow_unconfined: bool = False
    plugins: list[str] = []
    """Packages or Python files of skills, and TOML files of roles. Paths start from the home."""

    def skill_plugins(self, home: Home) -> list[str]:
        code = (plugin for plugin in self.plugins if not plugin.endswith(".toml"))
        return [str(home.path / plugin) if plugin.endswith(".py") else plugin for plugin in code]

    def role_files(self, home: Home) -> list[Path]:
        """Those named, and a package's own `roles.toml`, which is found without running any of the package's code."""
        packages = [plugin for plugin in self.plugins if not plugin.endswith((".py", ".toml"))]
        specs = (find_spec(package) for package in packages if package.isidentifier())
        folders = (Path(folder) for spec in specs if spec for folder in spec.submodule_search_locations or ())
        named = [home.path / plugin for plugin in self.plugins if plugin.endswith(".toml")]
        return [*named, *(file for folder in folders for file in folder.glob("roles.toml"))]


def _encrypted_or_local(text: str) -> str:
    url = HttpUrl(text)
    if url.scheme == "http" and not is_loopback((url.host or "").strip("[]")):
        raise ValueError("it must be https, or on this machine")
    return text


class RecipientSettings(Section):
    """A paging system's webhook, and whom it answers for."""

    url: Annotated[SecretStr, AfterValidator(lambda url: SecretStr(_encrypted_or_local(url.get_secret_value())))]
    secret: Annotated[SecretStr, Field(min_length=16)]
    locations: list[str] = []
    codes: list[str] = []
    include_details: bool = False


class PagingSettings(Section):
    recipients: dict[Name, RecipientSettings] = {}
    fallback: str = ""
    public_url: Annotated[Url, AfterValidator(_encrypted_or_local)] = ""
    acknowledge_within_seconds: Annotated[float, Field(gt=0, le=86400)] = 300
    storm_limit: PositiveInt = 10
    storm_window_seconds: Annotated[float, Field(gt=0, le=3600)] = 60

    @property
    def last_resort(self) -> str:
        """A lone recipient is its own fallback."""
        return self.fallback or next(iter(self.recipients))

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.recipients and not self.public_url:
            raise ValueError("set public_url, the address at which those who are paged reach the gateway")
        if (self.fallback or len(self.recipients) > 1) and self.fallback not in self.recipients:
            raise ValueError("fallback must name one of the recipients")
        return self


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CHARTGATE_", env_nested_delimiter="__", extra="forbid")

    time_zone: Annotated[str, AfterValidator(_known_zone)] = Field(
        default_factory=lambda: get_localzone_name() or "UTC"
    )
    database_url: SecretStr | None = None
    http: HttpSettings = HttpSettings()
    mllp: MllpSettings = MllpSettings()
    agents: AgentSettings = AgentSettings()
    paging: PagingSettings = PagingSettings()
    tables: Annotated[dict[str, dict[str, Any]], AfterValidator(_fit_their_tables)] = {}
    model: ModelSettings | None = None
    sources: dict[Name, SourceSettings] = {}
    destinations: dict[Name, DestinationSettings] = {}
    senders: dict[str, SenderSettings] = {}

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        **unused: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    def for_sender(self, header: Header) -> SenderSettings:
        """The most specific of `APPLICATION@FACILITY`, `APPLICATION`, `@FACILITY` and `*`."""
        names = (header.sender, header.application, f"@{header.facility}", "*")
        return next(self._zoned_senders[name] for name in names if name in self._zoned_senders)

    @cached_property
    def _zoned_senders(self) -> dict[str, SenderSettings]:
        senders = {"*": SenderSettings(), **self.senders}
        return {name: replace(each, time_zone=each.time_zone or self.time_zone) for name, each in senders.items()}


def load_settings(home: Home) -> Settings:
    file = home.settings_file
    try:
        return checked_settings(tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}, str(file))
    except (OSError, ValueError) as error:
        raise ChartgateError(str(file), str(error)) from None


def checked_settings(values: dict[str, Any], where: str) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        is_unknown = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        cause = "there is no such setting" if is_unknown else first["msg"].removeprefix("Value error, ")
        raise ChartgateError(f"{where}, {'.'.join(map(str, first['loc']))}", cause) from None
