"""FHIR's Encounter as a typed visit."""

from connectors.contracts import Citation, Visit
from fhir_mapping.exact_json import Json
from fhir_mapping.placement import place
from fhir_mapping.times import instant
from fhir_mapping.wording import concept_text, one_line

UNDER_WAY = ("arrived", "triaged", "in-progress", "onleave")
_NEVER_HAPPENED = ("planned", "cancelled", "entered-in-error")


def visit(encounter: Json, citation: Citation) -> Visit | None:
    """None for one that is undated, or has not taken place."""
    placement, status, reasons = place(encounter), encounter.get("status"), encounter.get("reasonCode")
    if status in _NEVER_HAPPENED or not (start := instant(placement.at)):
        return None
    reason = "; ".join(filter(None, map(concept_text, reasons if isinstance(reasons, list) else ())))
    return Visit(citation, placement.section, start, status in UNDER_WAY, one_line(reason))
