"""Who the patient is, as far as clinical rules need to know."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from fhir_mapping.pages.model import Citation
from fhir_mapping.times import years_between

Sex = Literal["female", "male"]


class Demographics(Struct, frozen=True):
    age_years: int | None
    is_deceased: bool
    sex: Sex | None = None
    """None unless the chart's records give one and agree."""
    age_days: int | None = None

    def is_under(self, years: int) -> bool:
        """An unknown age is judged as an adult's rather than not at all."""
        return self.age_years is not None and self.age_years < years

    def years_old_at(self, moment: datetime, now: datetime) -> int | None:
        if self.age_days is None or moment.date() == now.date():
            return self.age_years
        return years_between(now - timedelta(days=self.age_days), moment)


class Circumstance(Struct, frozen=True):
    """A problem, procedure, goal or order that may change how a result is to be read."""

    citation: Citation
    name: str
    codes: tuple[str, ...]
    since: datetime | None


class Visit(Struct, frozen=True):
    citation: Citation
    setting: str
    """One of emergency, inpatient, outpatient, home, virtual and other."""
    start: datetime
    is_under_way: bool
    reason: str
