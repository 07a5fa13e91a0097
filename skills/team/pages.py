"""Ways of reading and closing the pages that the team shares."""

from datetime import datetime

from msgspec.structs import replace

from connectors.contracts import paragraph
from skills.contract import Chart, Decision, Writing
from skills.entries import TreatmentChange


def open_entries[E](chart: Chart, document: str, kind: type[E]) -> list[tuple[Writing, E]]:
    return [(page, page.entry) for page in chart.open_pages(document) if isinstance(page.entry, kind)]


def decided_since(chart: Chart, document: str, key: str, since: datetime) -> list[Writing]:
    """What a clinician has lately dealt with, and should not be shown again."""
    return [each.page for each in chart.decisions(document) if each.page.key == key and each.at >= since]


def withdrawn(page: Writing, why: str) -> Writing:
    return replace(page, lines=(paragraph(why), *page.lines), is_withdrawn=True)


def approved_changes(chart: Chart, current_orders: set[str]) -> list[tuple[Decision, TreatmentChange]]:
    """The changes to treatment that are in effect, newest first. Only what the approver could read counts."""
    return [
        (each, change)
        for each in chart.decisions("proposals")
        if each.status == "approved"
        and isinstance(change := each.page.entry, TreatmentChange)
        and paragraph(change.statement) in each.page.lines[:1]
        # A hold must not lapse because the other drug was renewed under a new number.
        and not current_orders.isdisjoint(change.held or change.orders)
    ]
