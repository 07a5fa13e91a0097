"""The drugs that the rules know, and how an order's name is matched to them."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from connectors.contracts import Dispense, Dose, Line, MedicationOrder
from skills.tables import Table

Grade = Literal["contraindicated", "high priority", "warning", "advisory"]


class DrugRule(Struct, frozen=True, forbid_unknown_fields=True):
    drugs: list[list[str]]
    grade: Grade
    advice: str
    source: str
    hours: float = 24
    egfr: tuple[int, int] | None = None
    hold: tuple[str, ...] | None = None


class Formulary(Struct, frozen=True, forbid_unknown_fields=True):
    local_forms: list[str]
    classes: dict[str, list[str]]
    interactions: dict[str, DrugRule]
    renal: dict[str, DrugRule]

    def ingredients(self, drug: str, among: Iterable[str]) -> list[str]:
        """Those that a product holds, of some classes or ingredients."""
        if any(_names(drug, form) for form in self.local_forms):
            return []
        return [each for name in among for each in self.classes.get(name, [name]) if _names(drug, each)]


DRUGS = Table("drugs", Formulary)


def is_for(order: MedicationOrder, event: Dispense | Dose) -> bool:
    """By the order that it names, or by a name such as a patient gives: `lisinopril` for `lisinopril 10 MG Tablet`."""
    return event.order == order.citation.id or (bool(event.drug) and _names(order.drug, event.drug))


def day_text(moment: datetime, now: datetime) -> str:
    return f"{moment.astimezone(now.tzinfo):%Y-%m-%d}"


def order_text(order: MedicationOrder, now: datetime) -> str:
    ordered = f"ordered {day_text(order.ordered, now)}" if order.ordered else "undated"
    return f"{order.drug}, {ordered}" + f" (status {order.status})" * (order.status != "active")


def order_line(order: MedicationOrder, now: datetime) -> Line:
    return Line(order_text(order, now), (order.citation,))


def _names(drug: str, words: str) -> bool:
    return f" {_plain(words)} " in f" {_plain(drug)} "


def _plain(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|[\d.]+|%", name.lower()))
