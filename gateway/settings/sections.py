"""What the sections of the settings share."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
)

from connectors.addresses import is_loopback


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


class TlsSettings(Section):
    certificate: Path | None = None
    key: Path | None = None
    trusted: Path | None = None
    """The authority that must have signed the other side's certificate."""


def encrypted_or_local(text: str) -> str:
    url = HttpUrl(text)
    if url.scheme == "http" and not is_loopback((url.host or "").strip("[]")):
        raise ValueError("it must be https, or on this machine")
    return text


class Webhook(Section):
    url: Annotated[SecretStr, AfterValidator(lambda url: SecretStr(encrypted_or_local(url.get_secret_value())))]
    secret: Annotated[SecretStr, Field(min_length=16)]
