"""The institution's guidelines. People and models read them as pages, and skills follow their steps."""

from typing import Annotated

from msgspec import Meta, Struct

from skills.tables import Table


class Advice(Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    when: frozenset[str] = frozenset()
    """Any of these signs of the table `risks`. With none, always."""
    refer_to: str = ""
    monitor_every_hours: Annotated[float, Meta(ge=1)] | None = None


class Guideline(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    source: str
    steps: tuple[Advice, ...]

    def advice_for(self, signs: tuple[str, ...]) -> list[Advice]:
        return [step for step in self.steps if not step.when or not step.when.isdisjoint(signs)]


GUIDELINES = Table("guidelines", dict[Annotated[str, Meta(pattern=r"^[a-z0-9-]{1,60}$")], Guideline])
