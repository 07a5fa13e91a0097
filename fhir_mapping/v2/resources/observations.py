"""OBX to Observation."""

from dataclasses import dataclass, field

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch, patched
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.attachments import encapsulated, pointer
from fhir_mapping.v2.datatypes.codes import concept, from_table, key_of, loinc_of, standard, test_code, unchanged
from fhir_mapping.v2.datatypes.identifiers import entity_id
from fhir_mapping.v2.datatypes.numbers import reference_range
from fhir_mapping.v2.datatypes.observed_values import TEXT_TYPES, VALUE_CONVERTERS, with_unit
from fhir_mapping.v2.datatypes.people import named, organisation, practitioner
from fhir_mapping.v2.datatypes.text import components, prose
from fhir_mapping.v2.datatypes.times import date_time
from fhir_mapping.v2.datatypes.units import unit_of
from fhir_mapping.v2.problems import Notice, OddValue
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import NULL, Segment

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
# LOINC codes of FHIR's vital signs profiles, and their everyday variants.
VITAL_SIGNS = frozenset(
    """85353-1 9279-1 8867-4 2708-6 59408-5 8310-5 8331-1 8302-2 8306-3 9843-4 8287-5 29463-7 3141-9 39156-5 85354-9
    55284-4 8480-6 8462-4 8478-0 3150-0 3151-8""".split()  # noqa: SIM905
)
_LONGEST_DETAIL = 100
# What a new value makes obsolete, whether or not the message sends a replacement.
_PARTS_OF_A_RESULT = ("value", "component", "dataAbsentReason", "interpretation", "note", "derivedFrom", "extension")
_NEW_RESULT = "dataAbsentReason"
"""A patch that replaces the result always names this path, to set it or to delete it."""


def _interpretation(raw: str, context: Context) -> Json | None:
    code = INTERPRETATIONS.get(raw) or INTERPRETATIONS.get(components(raw, 1)[0].upper())
    if code:
        return standard("v3-ObservationInterpretation", code)
    if found := concept(raw, context):
        context.notices.append(Notice("value", "OBX-8", "a flag outside HL7 table 0078 was kept as sent"))
    return found


OBX_TO_OBSERVATION = Table(
    Rule("OBX-3", "code", test_code),
    Rule("OBX-8", "interpretation", _interpretation, repeats=True),
    Rule("OBX-11", "status", from_table(STATUSES)),
    Rule("OBX-14", "effectiveDateTime", date_time),
    Rule("OBX-15", "performer[]", named),
    Rule("OBX-16", "performer[]", practitioner),
    Rule("OBX-17", "method", concept),
    Rule("OBX-18", "device", named),
    Rule("OBX-20", "bodySite", concept),
    Rule("OBX-21", "identifier.0", entity_id()),
    Rule("OBX-23", "performer[]", organisation),
)


@dataclass(slots=True)
class Setting:
    """What a group of observations takes from its order or its message."""

    order_key: str
    """Empty when there is no order number. Observations are then told apart by `unnumbered_key` and their time."""
    as_of: str
    inherited: Patch = field(default_factory=dict)
    category: str = ""
    status: str = "unknown"
    unnumbered_key: str = ""


def map_observation(scope: Scope, obx: Segment, setting: Setting) -> Json:
    """Record one observation, and return a reference to it."""
    context = scope.context
    patch = setting.inherited | OBX_TO_OBSERVATION.read(obx, context)
    code = patch["code"] = patch.get("code") or {"text": "Unnamed observation"}
    name = obx.value(3) or key_of(obx.field(3))
    if not (loinc := loinc_of(code)):
        context.notices.append(Notice("code", obx.where(3), name[:_LONGEST_DETAIL]))
    if category := "vital-signs" if loinc in VITAL_SIGNS else setting.category:
        patch["category"] = [standard("observation-category", category)]
    order_key = setting.order_key or f"{setting.unnumbered_key}@{patch.get('effectiveDateTime') or scope.message_key}"
    id = scope.next_id("Observation", order_key, name, obx.field(4))
    if "status" not in patch and setting.status != "unknown":
        patch["status"] = setting.status
    _add_result(scope, obx, id, patch, setting.as_of)
    if obx in scope.group.notes:
        patch |= scope.annotations(obx)
    defaults = {"status": "unknown", "subject": scope.subject()}
    return scope.add("Observation", id, obx, patch, defaults, _updated, setting.as_of)


def _add_result(scope: Scope, obx: Segment, id: str, patch: Patch, as_of: str) -> None:
    context = scope.context
    kind, raw = obx.value(2).upper(), obx.field(5)
    unit = unit_of(obx.field(6), context)
    if unit and "code" not in unit:
        context.notices.append(Notice("unit", obx.where(6), unit["unit"][:_LONGEST_DETAIL]))
    if limits := obx.field(7):
        found = reference_range(limits, unit)
        patch["referenceRange"] = [found] if found else None
    if raw in ("", NULL):
        result: Patch = {}
    elif kind in ("ED", "RP"):
        result = _attached(scope, obx, id, patch, as_of)
    elif "~" not in raw or kind in TEXT_TYPES:
        result = _value(obx, kind, raw, unit, context)
    else:
        values = [value for repeat in raw.split("~") if (value := _value(obx, kind, repeat, unit, context))]
        result = {"component": [{"code": patch["code"], **value} for value in values]} if values else {}
    if result:
        patch[_NEW_RESULT] = None
        patch |= result
    elif raw == NULL or obx.value(11) in ("C", "D", "X", "N"):
        patch[_NEW_RESULT] = standard("data-absent-reason", "not-performed" if obx.value(11) == "X" else "unknown")


def _value(obx: Segment, kind: str, raw: str, unit: Json, context: Context) -> Patch:
    try:
        if kind not in VALUE_CONVERTERS:
            raise OddValue("a value of this data type is kept as text")
        name, value = VALUE_CONVERTERS[kind](raw, unit, context)
    except OddValue as odd:
        context.notices.append(Notice("value", obx.where(5), str(odd)))
        name, value = "valueString", with_unit(prose(raw), unit)
    return {name: value} if value else {}


def attachments_in(obx: Segment, context: Context) -> list[Json]:
    """The attachments of an ED or RP observation. None at all, and a notice, if any is unreadable."""
    repeats = filter(None, obx.field(5).split("~"))
    try:
        return [encapsulated([raw]) if obx.value(2).upper() == "ED" else pointer(raw) for raw in repeats]
    except OddValue as odd:
        context.notices.append(Notice("value", obx.where(5), str(odd)))
        return []


def _attached(scope: Scope, obx: Segment, id: str, observation: Patch, as_of: str) -> Patch:
    """An R4 Observation cannot hold a file, so the file becomes a document that it derives from."""
    attachments = attachments_in(obx, scope.context)
    if not attachments:
        return {"valueString": words} if (words := prose(obx.field(5))) else {}
    document = {
        "status": "entered-in-error" if observation.get("status") == "entered-in-error" else "current",
        "type": observation["code"],
        "date": observation.get("issued"),
        "content": [{"attachment": attachment} for attachment in attachments],
        "context.encounter.0": observation.get("encounter"),
    }
    document_id = scope.id_for("DocumentReference", id)
    defaults = {"subject": scope.subject()}
    return {"derivedFrom": [scope.add("DocumentReference", document_id, obx, document, defaults, as_of=as_of)]}


def _updated(stored: Json, patch: Patch) -> Json:
    """A new value replaces the whole result. Without one, as when only the status changes, the result stays."""
    if stored and _NEW_RESULT in patch:
        same_unit = stored.get("valueQuantity", {}).get("unit") == patch.get("valueQuantity", {}).get("unit")
        obsolete = _PARTS_OF_A_RESULT if same_unit else (*_PARTS_OF_A_RESULT, "referenceRange")
        stored = {name: value for name, value in stored.items() if not name.startswith(obsolete)}
    return patched(stored, patch)


def map_loose_observations(scope: Scope, segments: list[Segment]) -> None:
    """Observations under no order, such as the weight in an admission."""
    if segments:
        setting = Setting("", scope.as_of, inherited_links(scope, scope.sent.instant))
        for obx in segments:
            map_observation(scope, obx, setting)


def inherited_links(scope: Scope, issued: str) -> Patch:
    links = scope.links()
    del links["subject"]
    return {**links, "issued": issued} if issued else links
