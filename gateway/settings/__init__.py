"""Settings, from the home's optional `chartgate.toml` and from `CHARTGATE_*` variables, which win."""

import tomllib
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict
from tzlocal import get_localzone_name

from connectors.addresses import is_loopback as is_loopback
from connectors.model.settings import ModelSettings
from fhir_mapping.errors import ChartgateError
from fhir_mapping.v2 import Header, SenderSettings
from gateway.home import Home
from gateway.settings.agents import AgentSettings
from gateway.settings.exchange import DestinationSettings, MllpSettings, SourceSettings
from gateway.settings.http import HttpSettings
from gateway.settings.operations import AuditKey, BrokerUrl, MonitoringSettings, WorkerSettings
from gateway.settings.paging import PagingSettings
from gateway.settings.sections import Name
from skills.tables import KNOWN_TABLES, Tables


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except KeyError, OSError:
        raise ValueError("not an IANA time zone such as America/Chicago") from None


def _fit_their_tables(overrides: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A mistyped threshold must stop the gateway now, not a run in an emergency."""
    for name in overrides:
        import_module("skills.library")
        if name not in KNOWN_TABLES:
            raise ValueError(f"there is no table named {name}; there are {', '.join(sorted(KNOWN_TABLES))}")
        Tables(overrides)[KNOWN_TABLES[name]]
    return overrides


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CHARTGATE_", env_nested_delimiter="__", extra="forbid")

    time_zone: Annotated[str, AfterValidator(_known_zone)] = Field(
        default_factory=lambda: get_localzone_name() or "UTC"
    )
    database_url: SecretStr | None = None
    broker_url: BrokerUrl | None = None
    audit_key: AuditKey | None = None
    workers: WorkerSettings = WorkerSettings()
    monitoring: MonitoringSettings = MonitoringSettings()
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

    def is_server(self, source: str) -> bool:
        """Whether a source can be pulled from, unlike files and feeds."""
        return source in self.sources or source.startswith(("http://", "https://"))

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
    except (OSError, ValueError, RecursionError) as error:
        raise ChartgateError(str(file), str(error)) from None


def checked_settings(values: dict[str, Any], where: str) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        is_unknown = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        cause = "there is no such setting" if is_unknown else first["msg"].removeprefix("Value error, ")
        raise ChartgateError(f"{where}, {'.'.join(map(str, first['loc']))}", cause) from None
