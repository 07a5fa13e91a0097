"""Pregnancy, dialysis and the like, which change what a rule may say."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from msgspec import Struct

from connectors.contracts import Circumstance, Demographics, LabConnector
from skills.tables import Table, Tables


class Signs(Struct, frozen=True, forbid_unknown_fields=True):
    named: str
    types: frozenset[str]
    codes: frozenset[str] = frozenset()
    unless: str = "(?!)"
    lasts_days: int | None = None

    def __post_init__(self) -> None:
        try:
            re.compile(self.named), re.compile(self.unless)
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None

    def is_named_by(self, name: str) -> bool:
        return bool(re.search(self.named, name, re.I) and not re.search(self.unless, name, re.I))

    def match(self, entry: Circumstance, now: datetime) -> bool:
        is_it = self.is_named_by(entry.name) or not self.codes.isdisjoint(entry.codes)
        has_lapsed = self.lasts_days is not None and (entry.since is None or (now - entry.since).days > self.lasts_days)
        return entry.citation.type in self.types and not has_lapsed and is_it


CIRCUMSTANCES = Table("circumstances", dict[str, Signs])


@dataclass(frozen=True)
class Circumstances:
    is_pregnant: bool = False
    is_on_dialysis: bool = False
    is_on_scale_2: bool = False
    """NEWS2's second saturation scale needs hypercapnic failure and a prescribed target, not merely COPD."""


def circumstances_of(labs: LabConnector, tables: Tables, now: datetime) -> Circumstances:
    entries = labs.circumstances()

    def has(name: str) -> bool:
        return any(tables[CIRCUMSTANCES][name].match(entry, now) for entry in entries)

    return Circumstances(has("pregnancy"), has("dialysis"), has("hypercapnic_failure") and has("low_saturation_target"))


@dataclass
class Case:
    """One patient at one moment, for the rules that judge results in several steps."""

    labs: LabConnector
    patient: Demographics
    tables: Tables
    now: datetime

    @cached_property
    def circumstances(self) -> Circumstances:
        return circumstances_of(self.labs, self.tables, self.now)
