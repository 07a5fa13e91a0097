"""When a drug was started or its dose changed. A renewal is neither."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sqlmodel import col

from fhir_mapping.exact_json import Json, decode
from fhir_mapping.pages.model import Citation
from fhir_mapping.pages.values import MALFORMED, Wording
from fhir_mapping.times import sortable
from fhir_mapping.wording import short_name
from gateway.memory.pages.listings import lines_of
from gateway.store.charts import ChartReader
from gateway.store.tables import Version
from gateway.store.versions import citation_of

MOST_ORDERS = 300
"""Of earlier orders than these, only each drug's first is looked at."""

Kind = Literal["started", "dose changed", "stopped", "last ordered"]

_IS_ORDER = col(Version.section).in_(("current", "past")), Version.at != ""
_NEVER_TAKEN = ("cancelled", "draft", "not-taken")


@dataclass(frozen=True)
class MedicationChange:
    at: str
    drug: str
    kind: Kind
    """A record seldom says when a drug was stopped. Of one that has ended, the last order then stands for that."""
    citation: Citation


def medication_changes(chart: ChartReader, since: str) -> list[MedicationChange]:
    """Oldest first."""
    recent = chart.versions(*_IS_ORDER, document="medications", limit=MOST_ORDERS)
    firsts = {group.first for group in chart.groups("medications", "label", *_IS_ORDER)}
    is_first = col(Version.at).in_(firsts), Version.at < (recent[-1].at if recent else "")
    orders = defaultdict(list)
    for version in reversed([*recent, *chart.versions(*_IS_ORDER, *is_first, document="medications")]):
        if (order := decode(version.content)).get("status") not in _NEVER_TAKEN and not order.get("doNotPerform"):
            orders[short_name(version.label) or _looked_up(chart, version)].append((version, order))
    changes = (change for drug, its in orders.items() for change in _changes(drug, its))
    return sorted((change for change in changes if change.at >= since), key=lambda change: (change.at, change.drug))


def _changes(drug: str, orders: list[tuple[Version, Json]]) -> Iterator[MedicationChange]:
    yield MedicationChange(orders[0][0].at, drug, "started", citation_of(orders[0][0]))
    dose = ""
    for version, order in orders:
        if dose and _dose(order) not in ("", dose):
            yield MedicationChange(version.at, drug, "dose changed", citation_of(version))
        dose = _dose(order) or dose
    if all(version.section == "past" for version, _ in orders):
        last, order = orders[-1]
        period = order.get("effectivePeriod")
        end = sortable(str(period.get("end", ""))) if isinstance(period, dict) else ""
        yield MedicationChange(end or last.at, drug, "stopped" if end else "last ordered", citation_of(last))


def _dose(order: Json) -> str:
    try:
        return Wording(order, resolve=lambda _: None).value(order.get("dosageInstruction") or order.get("dosage"))
    except MALFORMED:
        return ""


def _looked_up(chart: ChartReader, version: Version) -> str:
    fact = lines_of(chart, [version])[0].fact
    return fact.name if fact else "Unreadable order"
