"""Who is paged, and how."""

from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    model_validator,
)

from gateway.settings.sections import Name, Section, Url, Webhook, encrypted_or_local


class RecipientSettings(Webhook):
    """A paging system's webhook, and whom it answers for."""

    locations: list[str] = []
    codes: list[str] = []
    include_details: bool = False


class PagingSettings(Section):
    recipients: dict[Name, RecipientSettings] = {}
    fallback: str = ""
    public_url: Annotated[Url, AfterValidator(encrypted_or_local)] = ""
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
