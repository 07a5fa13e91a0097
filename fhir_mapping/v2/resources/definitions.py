"""What recurs in a laboratory's OBX segments: the test, its unit and range, and the few flags and statuses."""

from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import (
    LONGEST_CACHED,
    concept,
    from_table,
    key_of,
    loinc_of,
    standard,
    test_code,
    unchanged,
)
from fhir_mapping.v2.datatypes.numbers import reference_range
from fhir_mapping.v2.datatypes.text import components
from fhir_mapping.v2.datatypes.units import unit_of
from fhir_mapping.v2.problems import LONGEST_DETAIL, Notice
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.settings import SenderSettings
from fhir_mapping.v2.wire.reader import Segment

# HL7 table 0085. O marks an answer given with the order.
STATUSES = {
    **dict.fromkeys("FUVO", "final"),
    **dict.fromkeys("PRS", "preliminary"),
    **dict.fromkeys("AB", "amended"),
    **dict.fromkeys("DW", "entered-in-error"),
    **dict.fromkeys("XN", "cancelled"),
    "C": "corrected",
    "I": "registered",
}
# HL7 table 0078.
INTERPRETATIONS = unchanged(
    "< > A AA B CAR D DET E EX EXP H HH HU I IE IND L LL LU MS N NCL ND NEG NR NS POS R RR S SDD SYN-R SYN-S U UNE VS"
    " W WR"
)
# How laboratories spell "critical" outside that table.
INTERPRETATIONS |= {
    **dict.fromkeys(("CH", "HP", "PH", "H*", "*H", "HCRIT"), "HH"),
    **dict.fromkeys(("CL", "LP", "PL", "L*", "*L", "LCRIT"), "LL"),
    **dict.fromkeys(("C", "CC", "CRIT", "CRITICAL", "PANIC"), "AA"),
}
# LOINC codes of FHIR's vital signs profiles, and their everyday variants.
VITAL_SIGNS = frozenset(
    """85353-1 9279-1 8867-4 2708-6 59408-5 8310-5 8331-1 8302-2 8306-3 9843-4 8287-5 29463-7 3141-9 39156-5 85354-9
    55284-4 8480-6 8462-4 8478-0 3150-0 3151-8""".split()  # noqa: SIM905
)


def _interpretation(raw: str, context: Context) -> Json | None:
    code = (
        context.settings.flags.get(raw)
        or INTERPRETATIONS.get(raw)
        or INTERPRETATIONS.get(components(raw, 1)[0].upper())
    )
    if code:
        return standard("v3-ObservationInterpretation", code)
    if found := concept(raw, context):
        context.notices.append(Notice("value", "OBX-8", "a flag outside HL7 table 0078 was kept as sent"))
    return found


OBX_TO_DEFINITION = Table(
    Rule("OBX-3", "code", test_code),
    Rule("OBX-8", "interpretation", _interpretation, repeats=True),
    Rule("OBX-11", "status", from_table(STATUSES)),
)
_RECURRING_FIELDS = (2, 3, 6, 7, 8, 11)
_RECURRING_BITS = sum(1 << number for number in _RECURRING_FIELDS)
_pick = itemgetter(*_RECURRING_FIELDS)
_PADDING = [""] * max(_RECURRING_FIELDS)
_MOST_REMEMBERED = 4096


class Definition(NamedTuple):
    test: str
    value_type: str
    unit: Json
    patch: Patch
    notices: list[Notice]
    """They name `OBX[0]`."""


class Definitions:
    """Works each out once. The conversions that use one of these share parts, which nobody may then change."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], tuple[Definition, SenderSettings]] = {}

    def of(self, obx: Segment, category: str, status: str, context: Context) -> Definition:
        """The category and status are for an observation that has none of its own."""
        recurring = _pick(obx.fields if len(obx.fields) > len(_PADDING) else obx.fields + _PADDING)
        key = recurring, category, status, context.sender
        definition, settings = self._known.get(key) or (None, None)
        if definition is None or settings is not context.settings:
            definition = _define(Segment("OBX", obx.fields, 0, 0), category, status, replace(context, notices=[]))
            if len(self._known) == _MOST_REMEMBERED:
                self._known.clear()
            if sum(map(len, recurring)) <= LONGEST_CACHED:
                self._known[key] = definition, context.settings
        obx.fields_read |= _RECURRING_BITS
        for kind, where, detail in definition.notices:
            context.notices.append(Notice(kind, where.replace("OBX[0]", obx.where()), detail))
        return definition


def _define(obx: Segment, category: str, status: str, context: Context) -> Definition:
    patch = OBX_TO_DEFINITION.read(obx, context)
    test, unit = obx.value(3) or key_of(obx.field(3)), unit_of(obx.field(6), context)
    code = patch["code"] = patch.get("code") or {"text": "Unnamed observation"}
    if not (loinc := loinc_of(code)):
        context.notices.append(Notice("code", obx.where(3), test[:LONGEST_DETAIL]))
    if unit and "code" not in unit:
        context.notices.append(Notice("unit", obx.where(6), unit["unit"][:LONGEST_DETAIL]))
    if category := "vital-signs" if loinc in VITAL_SIGNS else category:
        patch["category"] = [standard("observation-category", category)]
    if status:
        patch.setdefault("status", status)
    if limits := obx.field(7):
        patch["referenceRange"] = [found] if (found := reference_range(limits, unit)) else None
    return Definition(test, obx.value(2).upper(), unit, patch, context.notices)
