"""How much of a drug, how and when: amounts with their units, TQ1, RXR and RXC."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import concept
from fhir_mapping.v2.datatypes.numbers import decimal_or_none, value_range
from fhir_mapping.v2.datatypes.text import components, text
from fhir_mapping.v2.datatypes.times import date_time, in_order
from fhir_mapping.v2.datatypes.units import unit_of
from fhir_mapping.v2.groups import Order
from fhir_mapping.v2.resources.orders import priority
from fhir_mapping.v2.rules import Rule, Table, keep_as_text
from fhir_mapping.v2.wire.reader import NULL, Segment

DOSAGE = "dosageInstruction.0."
_DOSE = DOSAGE + "doseAndRate.0."
_START, _END = DOSAGE + "timing.repeat.boundsPeriod.start", DOSAGE + "timing.repeat.boundsPeriod.end"


def _repeat_pattern(raw: str, context: Context) -> Json | None:
    """The first component of RPT, or of the older RI, such as Q6H."""
    return concept(raw.partition("^")[0].replace("&", "^"), context)


def instructions(raw: str, _: Context) -> str | None:
    """A repeating CWE, which senders mostly fill with plain words."""
    lines = (words or code for code, words in (components(repeat, 2) for repeat in raw.split("~")))
    return "\n".join(filter(None, lines)) or None


def _timing_rules(field: str) -> Table:
    """TQ, which TQ1 replaced in version 2.5."""
    return Table(
        Rule(f"{field}.2", DOSAGE + "timing.code", _repeat_pattern),
        Rule(f"{field}.4", _START, date_time),
        Rule(f"{field}.5", _END, date_time),
        Rule(f"{field}.7", DOSAGE + "asNeededCodeableConcept.text", text),
        Rule(f"{field}.8", DOSAGE + "timing.code.text", text),
    )


TIMING_TABLES = {
    "ORC": _timing_rules("ORC-7"),
    "RXE": _timing_rules("RXE-1"),
    "TQ1": Table(
        Rule("TQ1-3", DOSAGE + "timing.code", _repeat_pattern),
        Rule("TQ1-7", _START, date_time),
        Rule("TQ1-8", _END, date_time),
        Rule("TQ1-9", "priority", priority),
        Rule("TQ1-10", DOSAGE + "asNeededCodeableConcept.text", text),
        Rule("TQ1-11", DOSAGE + "patientInstruction", text),
    ),
}


def route_rules(prefix: str) -> Table:
    return Table(Rule("RXR-1", prefix + "route", concept), Rule("RXR-2", prefix + "site", concept))


RXR_TO_DOSAGE = route_rules(DOSAGE)


def route_and_timing(order: Order, context: Context) -> Patch:
    patch: Patch = {}
    for name, table in (("RXR", RXR_TO_DOSAGE), *TIMING_TABLES.items()):
        patch |= table.read(next(iter(order.governing(name)), None), context)
    if patch.get(_START) and patch.get(_END) and not in_order(patch[_START], patch[_END]):
        del patch[_END]
    return patch


def amount(path: str, segment: Segment, value_field: int, unit_field: int, context: Context) -> Patch:
    """A Quantity from an amount and a unit in separate fields."""
    raw, patch = segment.field(value_field), Patch()
    if (value := decimal_or_none(raw.strip())) is not None:
        patch[path] = {"value": value, **_unit(segment.field(unit_field), context)}
    elif raw:
        # What was stored is no longer the amount, even though the new one cannot be read.
        patch[path] = None
        if raw != NULL:
            keep_as_text(patch, segment, value_field, "not a number", context)
    return patch


def dose(segment: Segment, minimum_field: int, context: Context) -> Patch:
    """RXO and RXE give a minimum, a maximum and a unit in a row."""
    minimum, maximum = segment.value(minimum_field), segment.value(minimum_field + 1)
    unit = _unit(segment.field(minimum_field + 2), context)
    if maximum and maximum != minimum:
        if between := value_range(minimum, maximum, unit):
            return {_DOSE + "doseRange": between, _DOSE + "doseQuantity": None}
        patch: Patch = {}
        keep_as_text(patch, segment, minimum_field + 1, "not a number above the minimum", context)
        return patch | _single_dose(segment, minimum_field, context)
    return _single_dose(segment, minimum_field, context)


def _single_dose(segment: Segment, field: int, context: Context) -> Patch:
    patch = amount(_DOSE + "doseQuantity", segment, field, field + 2, context)
    return patch and patch | {_DOSE + "doseRange": None}


def _unit(raw: str, context: Context) -> Json:
    """A form such as `385055001^Tablet^SCT` is better shown by its words than by its number."""
    code, words = components(raw, 2)
    return {"unit": words} if code.isdigit() and words else unit_of(raw, context)


def mixture(order: Order) -> list[Json]:
    """The ingredients of a compound or an infusion, as notes."""
    return [{"text": f"{_ROLES.get(rxc.value(1), 'Component')}: {_ingredient(rxc)}"} for rxc in order.governing("RXC")]


_ROLES = {"A": "Additive", "B": "Base"}


def _ingredient(rxc: Segment) -> str:
    (code, name), (unit_code, unit_name) = components(rxc.field(2), 2), components(rxc.field(4), 2)
    return " ".join(filter(None, (name or code, rxc.value(3), unit_name or unit_code))) or "unnamed"
