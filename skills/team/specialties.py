"""Which specialty answers for which drug."""

from decimal import Decimal

from msgspec import Struct

from skills.medications.formulary import DRUGS
from skills.tables import Table, Tables

PHARMACY, NEPHROLOGY = "pharmacy", "nephrology"


class Specialties(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    fresh_days: float
    high_potassium: Decimal
    potassium_days: int
    kidney_drugs: list[str]
    drugs: dict[str, list[str]]


SPECIALTIES = Table("specialties", Specialties)


def specialty_of(drug: str, tables: Tables) -> str | None:
    """None for a drug that no rule knows."""
    formulary, table = tables[DRUGS], tables[SPECIALTIES]
    rules = (*formulary.interactions.values(), *formulary.renal.values())
    others = [*table.kidney_drugs, *(name for rule in rules for names in rule.drugs for name in names)]
    shares = (*table.drugs.items(), (PHARMACY, others))
    return next((specialty for specialty, names in shares if formulary.ingredients(drug, names)), None)
