"""Which model to use. There is no default: no endpoint is ever assumed."""

from pydantic import BaseModel, ConfigDict, HttpUrl, PositiveFloat, SecretStr


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: HttpUrl
    name: str
    api_key: SecretStr | None = None
    timeout_seconds: PositiveFloat = 60
    share_identifiers: bool = False
    describe_pages: bool = False
