"""The RXA of a VXU to Immunization."""

from fhir_mapping.v2.datatypes.codes import concept, from_table, key_of
from fhir_mapping.v2.datatypes.people import inside, named, practitioner
from fhir_mapping.v2.datatypes.text import text
from fhir_mapping.v2.datatypes.times import date, date_time
from fhir_mapping.v2.groups import Order
from fhir_mapping.v2.resources.dosage import amount, instructions, route_rules
from fhir_mapping.v2.resources.medications import administration_status
from fhir_mapping.v2.resources.order_numbers import order_numbers
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope

# From the CDC's guide to immunization messaging.
UNKNOWN_AMOUNT = "999"
HISTORICAL_SOURCES = frozenset({"01", "02", "03", "04", "05", "06", "07", "08"})
NO_VACCINE_GIVEN = "998"

RXA_TO_IMMUNIZATION = Table(
    Rule("RXA-3", "occurrenceDateTime", date_time),
    Rule("RXA-5", "vaccineCode", concept),
    Rule("RXA-9", "note[]", inside("text", instructions)),
    Rule("RXA-10", "performer[]", inside("actor", practitioner)),
    Rule("RXA-15", "lotNumber", text),
    Rule("RXA-16", "expirationDate", date),
    Rule("RXA-17", "manufacturer", named),
    Rule("RXA-18", "statusReason", concept),
    Rule("RXA-19", "reasonCode", concept, repeats=True),
    Rule("RXA-20", "status", from_table({"CP": "completed", "PA": "completed", "RE": "not-done", "NA": "not-done"})),
    Rule("RXA-22", "recorded", date_time),
)
RXR_TO_IMMUNIZATION = route_rules("")


def map_immunizations(scope: Scope, order: Order) -> None:
    context = scope.context
    for rxa in order.all("RXA"):
        patch = RXA_TO_IMMUNIZATION.read(rxa, context) | RXR_TO_IMMUNIZATION.read(order.below(rxa, "RXR"), context)
        if rxa.value(6) != UNKNOWN_AMOUNT:
            patch |= amount("doseQuantity", rxa, 6, 7, context)
        status = administration_status(rxa, patch)
        # FHIR has no status for a dose that may or may not have been given, and the safe reading is that it was not.
        not_given = status == "unknown" or (status == "completed" and rxa.value(5) == NO_VACCINE_GIVEN)
        patch["status"] = "not-done" if not_given else status
        patch["occurrenceString"] = None if patch.get("occurrenceDateTime") else "unknown"
        patch["isSubpotent"] = rxa.value(20) == "PA" or None
        patch["identifier"] = order_numbers(order, context) or None
        if source := rxa.value(9):
            patch["primarySource"] = source not in HISTORICAL_SOURCES
        patch |= scope.annotations(rxa)
        # Registries give every refusal the order number 9999, so a dose goes by its vaccine and day.
        id = scope.next_id("Immunization", key_of(rxa.field(5)), rxa.value(3)[:8])
        scope.add(
            "Immunization", id, rxa, patch, {"vaccineCode": {"text": "Unnamed vaccine"}, **scope.links("patient")}
        )
