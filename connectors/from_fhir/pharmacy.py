"""FHIR's medication resources as the pharmacy contract's typed values."""

from decimal import Decimal
from typing import Any

from connectors.contracts import Citation, Dispense, Dose, MedicationOrder
from fhir_mapping.exact_json import Json
from fhir_mapping.pages.lines import resource_name
from fhir_mapping.pages.values import Resolve, Wording
from fhir_mapping.placement import PATIENT_SOURCE, time_of
from fhir_mapping.times import instant
from fhir_mapping.wording import concept_text, one_line

_HOURS = {"h": 1, "d": 24, "day": 24, "days": 24, "wk": 168, "week": 168, "weeks": 168, "mo": 720}


def medication_order(order: Json, citation: Citation, resolve: Resolve) -> MedicationOrder:
    dosages = order.get("dosageInstruction") or order.get("dosage") or []
    return MedicationOrder(
        citation,
        _drug(order, resolve),
        ordered=instant(time_of(order)),
        status=one_line(str(order.get("status", "unknown"))),
        # Several instructions may be a taper, whose rate on any one day we cannot tell.
        doses_per_day=_per_day(_at(dosages, 0, "timing", "repeat")) if len(dosages) == 1 else None,
        is_as_needed=bool(_at(dosages, 0, "asNeededBoolean") or _at(dosages, 0, "asNeededCodeableConcept")),
    )


def dispense(resource: Json, citation: Citation, resolve: Resolve) -> Dispense | None:
    """None for one that is undated, or never reached the patient."""
    at = instant(time_of(resource))
    if at is None or resource.get("status") != "completed":
        return None
    unit = _at(resource, "daysSupply", "code") or _at(resource, "daysSupply", "unit") or "d"
    hours = _hours(_at(resource, "daysSupply", "value"), unit)
    order = _order_id(_at(resource, "authorizingPrescription", 0, "reference"), resolve)
    return Dispense(citation, _drug(resource, resolve), at, int(hours // 24) if hours else None, order)


def dose(resource: Json, citation: Citation, resolve: Resolve) -> Dose | None:
    """None for one that is undated, or of which it is not known whether it was taken."""
    at, status = instant(time_of(resource)), resource.get("status")
    if at is None or status not in ("completed", "in-progress", "not-done"):
        return None
    order = _order_id(_at(resource, "request", "reference"), resolve)
    drug, reason = _drug(resource, resolve), one_line(concept_text(_at(resource, "statusReason", 0)))
    return Dose(citation, drug, at, status != "not-done", citation.source == PATIENT_SOURCE, order, reason)


def _drug(resource: Json, resolve: Resolve) -> str:
    return one_line(resource_name(resource, Wording(resource, resolve)))


def _order_id(reference: object, resolve: Resolve) -> str:
    if not isinstance(reference, str):
        return ""
    return str(_at(resolve(reference), "id") or reference.rpartition("/")[2])


def _per_day(repeat: object) -> float | None:
    hours, frequency = _hours(_at(repeat, "period"), _at(repeat, "periodUnit")), _at(repeat, "frequency") or 1
    return frequency * 24 / hours if hours and isinstance(frequency, int) else None


def _hours(amount: object, unit: object) -> float:
    """0 if it cannot be told."""
    return max(float(amount), 0) * _HOURS.get(str(unit).lower(), 0) if isinstance(amount, int | Decimal) else 0


def _at(element: Any, *path: str | int) -> Any:
    """None where the path leads nowhere."""
    try:
        for step in path:
            element = element[step]
    except LookupError, TypeError:
        return None
    return element
