"""Pharmacy orders (RXO, RXE), dispenses (RXD) and administrations (RXA)."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch, filled, patched, patched_if_stored
from fhir_mapping.v2.datatypes.codes import concept, from_table, key_of
from fhir_mapping.v2.datatypes.numbers import count
from fhir_mapping.v2.datatypes.people import inside, practitioner
from fhir_mapping.v2.datatypes.text import annotation
from fhir_mapping.v2.datatypes.times import date_time, in_order
from fhir_mapping.v2.groups import Order
from fhir_mapping.v2.resources.dosage import (
    DOSAGE,
    RXR_TO_DOSAGE,
    amount,
    dose,
    instructions,
    mixture,
    route_and_timing,
    route_rules,
)
from fhir_mapping.v2.resources.order_numbers import based_on, number_keys, request_key
from fhir_mapping.v2.resources.orders import request_patch
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

# HL7 tables 0161 and 0322, and the codes of tables 0119 and 0038 that cancel rather than discontinue.
SUBSTITUTION_ALLOWED = {"N": False, "G": True, "T": True}
COMPLETION_STATUSES = {"CP": "completed", "PA": "stopped", "RE": "not-done", "NA": "not-done"}
CANCELLATIONS = frozenset({"CA", "CR", "OC"})

RXO_TO_REQUEST = Table(
    Rule("RXO-1", "medicationCodeableConcept", concept),
    Rule("RXO-6", "note[]", inside("text", instructions)),
    Rule("RXO-7", DOSAGE + "text", instructions, whole=True),
    Rule("RXO-9", "substitution.allowedBoolean", from_table(SUBSTITUTION_ALLOWED)),
    Rule("RXO-13", "dispenseRequest.numberOfRepeatsAllowed", count),
    Rule("RXO-20", "reasonCode", concept, repeats=True),
)
RXE_TO_REQUEST = Table(
    Rule("RXE-2", "medicationCodeableConcept", concept),
    Rule("RXE-7", DOSAGE + "text", instructions, whole=True),
    Rule("RXE-12", "dispenseRequest.numberOfRepeatsAllowed", count),
    Rule("RXE-21", "note[]", inside("text", instructions)),
    Rule("RXE-27", "reasonCode", concept, repeats=True),
)
RXD_TO_DISPENSE = Table(
    Rule("RXD-2", "medicationCodeableConcept", concept),
    Rule("RXD-3", "whenHandedOver", date_time),
    Rule("RXD-9", "note[]", annotation),
    Rule("RXD-10", "performer[]", inside("actor", practitioner)),
)
RXA_TO_ADMINISTRATION = Table(
    Rule("RXA-3", "effectivePeriod.start", date_time),
    Rule("RXA-4", "effectivePeriod.end", date_time),
    Rule("RXA-5", "medicationCodeableConcept", concept),
    Rule("RXA-9", "note[]", inside("text", instructions)),
    Rule("RXA-10", "performer[]", inside("actor", practitioner)),
    Rule("RXA-18", "statusReason", concept, repeats=True),
    Rule("RXA-19", "reasonCode", concept, repeats=True),
    Rule("RXA-20", "status", from_table(COMPLETION_STATUSES)),
)
RXR_TO_ADMINISTRATION = route_rules("dosage.")
# For each: its table, and the fields of the dose, the amount to dispense and that amount's unit.
_REQUEST_SEGMENTS = {"RXO": (RXO_TO_REQUEST, 2, 11, 12), "RXE": (RXE_TO_REQUEST, 3, 10, 11)}


def map_medication_request(scope: Scope, order: Order, source: Segment, only_mentioned: bool = False) -> Json:
    """The pharmacy's encoding (RXE) overrides what was asked for (RXO)."""
    context = scope.context
    patch = _request_patch(scope, order)
    for name, (table, dose_field, dispense_field, unit_field) in _REQUEST_SEGMENTS.items():
        if segment := order.first(name):
            patch |= table.read(segment, context) | dose(segment, dose_field, context)
            patch |= amount("dispenseRequest.quantity", segment, dispense_field, unit_field, context)
    patch |= route_and_timing(order, context)
    patch |= scope.annotations(order.first("ORC"), order.first("RXO"), order.first("RXE"))
    if ingredients := mixture(order):
        patch["note[RXC-2]"] = ingredients
    id = scope.next_id("MedicationRequest", request_key(scope, order))
    defaults = {"status": "unknown", "intent": "order", **_unnamed_drug(), **scope.links()}
    update, as_of = (filled, "") if only_mentioned else (patched, None)
    reference = scope.add("MedicationRequest", id, source, patch, defaults, update, as_of)
    scope.name_order(id, number_keys(order))
    return reference


def map_stored_medication_request(scope: Scope, order: Order, orc: Segment) -> None:
    id = scope.next_id("MedicationRequest", request_key(scope, order))
    scope.add("MedicationRequest", id, orc, _request_patch(scope, order), {"status": "unknown"}, patched_if_stored)
    scope.name_order(id, number_keys(order))


def _request_patch(scope: Scope, order: Order) -> Patch:
    patch = request_patch(scope, order)
    if patch.get("status") == "revoked":
        patch["status"] = "cancelled" if _is_cancelled(order) else "stopped"
    return patch


def _is_cancelled(order: Order) -> bool:
    orc = order.first("ORC")
    return orc is not None and not CANCELLATIONS.isdisjoint((orc.value(1), orc.value(5)))


def _unnamed_drug() -> Json:
    return {"medicationCodeableConcept": {"text": "Unnamed medication"}}


def _prescription(scope: Scope, order: Order) -> Json | None:
    """The order that a dispense or an administration repeats, which may be out of date and so only fills gaps."""
    if source := order.first("RXE") or order.first("RXO"):
        return map_medication_request(scope, order, source, only_mentioned=True)
    return next(iter(based_on(order, scope.context)), None)


def map_dispenses(scope: Scope, order: Order) -> None:
    context, prescription = scope.context, _prescription(scope, order)
    order_key, is_cancelled = request_key(scope, order), _is_cancelled(order)
    for rxd in order.all("RXD"):
        patch = RXD_TO_DISPENSE.read(rxd, context) | amount("quantity", rxd, 4, 5, context)
        patch |= RXR_TO_DOSAGE.read(order.below(rxd, "RXR"), context) | scope.annotations(rxd)
        patch["status"] = "cancelled" if is_cancelled else "completed"
        patch["authorizingPrescription.0"] = prescription
        id = scope.next_id("MedicationDispense", order_key, rxd.value(1), rxd.value(3))
        scope.add("MedicationDispense", id, rxd, patch, _unnamed_drug() | scope.links(encounter="context"))


def map_administrations(scope: Scope, order: Order) -> None:
    context, prescription = scope.context, _prescription(scope, order)
    order_key, is_cancelled = request_key(scope, order), _is_cancelled(order)
    for rxa in order.all("RXA"):
        patch = RXA_TO_ADMINISTRATION.read(rxa, context) | amount("dosage.dose", rxa, 6, 7, context)
        patch |= RXR_TO_ADMINISTRATION.read(order.below(rxa, "RXR"), context) | scope.annotations(rxa)
        patch |= _effective(patch.pop("effectivePeriod.start", None), patch.pop("effectivePeriod.end", None))
        patch["status"] = "entered-in-error" if is_cancelled else administration_status(rxa, patch)
        patch["request"] = prescription
        if not patch.get("dosage.dose"):
            # FHIR allows no dosage without a dose.
            patch["dosage"] = None
        id = scope.next_id("MedicationAdministration", order_key, key_of(rxa.field(5)), rxa.value(3))
        scope.add("MedicationAdministration", id, rxa, patch, _unnamed_drug() | scope.links(encounter="context"))


def administration_status(rxa: Segment, patch: Patch) -> str:
    if rxa.value(21) == "D":
        return "entered-in-error"
    return patch.get("status") or ("not-done" if rxa.value(18) else "unknown" if rxa.value(20) else "completed")


def _effective(start: str | None, end: str | None) -> Patch:
    if start and end and start != end and in_order(start, end):
        return {"effectivePeriod": {"start": start, "end": end}, "effectiveDateTime": None}
    if start or end:
        return {"effectivePeriod": None, "effectiveDateTime": start or end}
    absent = {"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "unknown"}
    return {"effectivePeriod": {"extension": [absent]}, "effectiveDateTime": None}
