"""ORC and OBR to ServiceRequest, and what all kinds of order share."""

from fhir_mapping.v2.changes import Patch, patched_if_stored
from fhir_mapping.v2.datatypes.codes import concept, from_table, test_code
from fhir_mapping.v2.datatypes.people import practitioner
from fhir_mapping.v2.datatypes.text import annotation
from fhir_mapping.v2.datatypes.times import date_time
from fhir_mapping.v2.groups import Order
from fhir_mapping.v2.resources.order_numbers import number_keys, order_numbers, request_key
from fhir_mapping.v2.resources.reports import map_order_details, order_setting
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

# HL7 table 0119. Any other control code leaves the status as it is.
STATUS_AFTER_CONTROL = {
    **dict.fromkeys(("NW", "OK", "AF", "RL", "OR", "RO", "SN", "CH", "PA", "UC", "UD"), "active"),
    **dict.fromkeys(("CA", "CR", "OC", "DC", "DR", "OD", "DF", "RP", "RU", "RQ", "UA"), "revoked"),
    **dict.fromkeys(("HD", "HR", "OH"), "on-hold"),
    "FU": "completed",
}
# HL7 tables 0038 and 0485.
ORDER_STATUSES = {
    **dict.fromkeys(("IP", "SC", "A"), "active"),
    **dict.fromkeys(("CA", "DC", "RP"), "revoked"),
    "CM": "completed",
    "ER": "entered-in-error",
    "HD": "on-hold",
}
priority = from_table({"S": "stat", "A": "asap", "R": "routine", "T": "urgent", "P": None, "C": None, "PRN": None})

ORC_TO_REQUEST = Table(
    Rule("ORC-5", "status", from_table(ORDER_STATUSES)),
    Rule("ORC-7.6", "priority", priority),
    Rule("ORC-12", "requester", practitioner),
)
OBR_TO_REQUEST = Table(
    Rule("OBR-4", "code", test_code),
    Rule("OBR-5", "priority", priority),
    Rule("OBR-6", "occurrenceDateTime", date_time),
    Rule("OBR-13", "note[]", annotation),
    Rule("OBR-16", "requester", practitioner),
    Rule("OBR-27.4", "occurrenceDateTime", date_time),
    Rule("OBR-27.6", "priority", priority),
    Rule("OBR-31", "reasonCode", concept, repeats=True),
)
ORC_TO_SERVICE_TIME = Table(Rule("ORC-7.4", "occurrenceDateTime", date_time))
TQ1_TO_REQUEST = Table(Rule("TQ1-7", "occurrenceDateTime", date_time), Rule("TQ1-9", "priority", priority))
ORC_TO_AUTHORSHIP = Table(Rule("ORC-9", "authoredOn", date_time))


def request_patch(scope: Scope, order: Order) -> Patch:
    """What ORC says of any request, with the status in a ServiceRequest's terms."""
    orc = order.first("ORC")
    patch = ORC_TO_REQUEST.read(orc, scope.context)
    control = orc.value(1) if orc else ""
    status = STATUS_AFTER_CONTROL.get(control)
    # An order being stopped often still carries the status that it had before.
    if status and (status in ("revoked", "on-hold") or not patch.get("status")):
        patch["status"] = status
    if control == "NW":
        patch |= ORC_TO_AUTHORSHIP.read(orc, scope.context)
    if numbers := order_numbers(order, scope.context):
        patch["identifier"] = numbers
    return patch


def map_service_request(scope: Scope, order: Order, obr: Segment) -> None:
    context = scope.context
    patch = request_patch(scope, order) | ORC_TO_SERVICE_TIME.read(order.first("ORC"), context)
    patch |= OBR_TO_REQUEST.read(obr, context) | TQ1_TO_REQUEST.read(order.first("TQ1"), context)
    patch |= scope.annotations(order.first("ORC"), obr)
    answers, specimens = map_order_details(scope, order, order_setting(scope, order))
    patch |= {name: found for name, found in (("supportingInfo", answers), ("specimen", specimens)) if found}
    id = scope.next_id("ServiceRequest", request_key(scope, order))
    scope.add("ServiceRequest", id, obr, patch, {"status": "unknown", "intent": "order", **scope.links()})
    scope.name_order(id, number_keys(order))


def map_stored_service_request(scope: Scope, order: Order, orc: Segment) -> None:
    id = scope.next_id("ServiceRequest", request_key(scope, order))
    defaults = {"status": "unknown"}
    scope.add("ServiceRequest", id, orc, request_patch(scope, order), defaults, patched_if_stored)
    scope.name_order(id, number_keys(order))
