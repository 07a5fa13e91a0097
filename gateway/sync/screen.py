"""The cheap look at each commit that gives an event its priority."""

from datetime import datetime

from connectors.contracts import Citation, Demographics, LabArrival
from connectors.lab import lab_result
from fhir_mapping.exact_json import decode
from fhir_mapping.placement import RETRACTED
from fhir_mapping.times import stamp
from gateway.store.transaction import Values
from skills.contract import Priority
from skills.critical_results import OLDEST_SPECIMEN, critical_results, priority_of

# Assuming the least lets through more than the skill will raise, and never less.
ANYONE = Demographics(age_years=None, is_deceased=False)


def screen(versions: list[Values], now: datetime, is_live: bool) -> Priority | None:
    """None for what should wake nobody."""
    horizon = stamp(now - OLDEST_SPECIMEN)
    results = tuple(
        lab_result(decode(row["content"]), Citation(row["source"], row["type"], row["id"], row["number"]))
        for row in versions
        if row["current"] and row["section"] != RETRACTED and (row["at"] or horizon) >= horizon
    )
    return priority_of(critical_results(LabArrival(results, now, is_live), ANYONE))
