"""Which model to use. There is no default: no endpoint is ever assumed."""

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: HttpUrl
    name: str
    api_key: SecretStr | None = None
    timeout_seconds: PositiveFloat = 60
    retries: int = Field(default=2, ge=0, le=10)
    max_output_tokens: PositiveInt = 1024
    temperature: NonNegativeFloat = 0
    share_identifiers: bool = False
    describe_pages: bool = False
