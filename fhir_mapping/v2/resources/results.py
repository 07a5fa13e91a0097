"""What an OBX found: its value or its files, and how a new finding replaces an old one."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch, patched, patched_if_stored
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.attachments import encapsulated, pointer
from fhir_mapping.v2.datatypes.codes import LONGEST_CACHED, concept, standard
from fhir_mapping.v2.datatypes.observed_values import TEXT_TYPES, VALUE_CONVERTERS, with_unit
from fhir_mapping.v2.datatypes.text import prose
from fhir_mapping.v2.problems import Notice, OddValue
from fhir_mapping.v2.resources.definitions import Definition
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import NULL, Segment

FILE_TYPES = ("ED", "RP")
# The statuses of HL7 table 0085 under which an empty value withdraws the old one, and FHIR's reason for its absence.
ABSENT_REASONS = {"C": "unknown", "D": "unknown", "N": "not-asked", "X": "not-performed"}
# What a new value makes obsolete, whether or not the message sends a replacement.
_PARTS_OF_A_RESULT = ("value", "component", "interpretation", "note", "derivedFrom", "extension")


def add_result(scope: Scope, obx: Segment, definition: Definition, id: str, patch: Patch, as_of: str) -> None:
    """Add to an Observation's patch. A patch that replaces the result always sets or deletes `dataAbsentReason`."""
    context, kind, unit, raw = scope.context, definition.value_type, definition.unit, obx.field(5)
    raw = raw.rstrip("^~") if kind == "NM" else raw
    if kind in FILE_TYPES:
        result = _files(scope, obx, scope.id_for("DocumentReference", id), patch, as_of)
    elif "~" in raw and kind not in TEXT_TYPES:
        result = _components(obx, kind, unit, context)
    else:
        result = _value(obx, kind, raw, unit, context)
    if result:
        patch["dataAbsentReason"] = None
        patch |= result
    elif raw == NULL or obx.value(11) in ABSENT_REASONS:
        patch["dataAbsentReason"] = standard("data-absent-reason", ABSENT_REASONS.get(obx.value(11), "unknown"))


def with_result_replaced(stored: Json, patch: Patch) -> Json:
    """A new value replaces the whole result. Without one, as when only the status changes, the result stays."""
    if stored and "dataAbsentReason" in patch:
        same_unit = stored.get("valueQuantity", {}).get("unit") == patch.get("valueQuantity", {}).get("unit")
        obsolete = _PARTS_OF_A_RESULT if same_unit else (*_PARTS_OF_A_RESULT, "referenceRange")
        stored = {name: value for name, value in stored.items() if not name.startswith(obsolete)}
    return patched(stored, patch)


def _value(obx: Segment, kind: str, raw: str, unit: Json, context: Context) -> Patch:
    if not raw or raw == NULL:
        return {}
    try:
        if kind not in VALUE_CONVERTERS:
            raise OddValue("a value of this data type is kept as text")
        name, value = VALUE_CONVERTERS[kind](raw, unit, context)
    except OddValue as odd:
        context.notices.append(Notice("value", obx.where(5), str(odd)))
        name, value = "valueString", with_unit(prose(raw), unit)
    return {name: value} if value else {}


def _components(obx: Segment, kind: str, unit: Json, context: Context) -> Patch:
    """An Observation has one value, so each repeat of OBX-5 becomes a component."""
    code = concept(obx.field(3)[:LONGEST_CACHED], context) or {"text": "Value"}
    values = [value for raw in obx.field(5).split("~") if (value := _value(obx, kind, raw, unit, context))]
    return {"component": [{"code": code, **value} for value in values]} if values else {}


def attachments_in(obx: Segment, context: Context) -> list[Json]:
    """The attachments of an ED or RP observation. None at all, and a notice, if any is unreadable."""
    repeats = [raw for raw in obx.field(5).split("~") if raw not in ("", NULL)]
    try:
        return [encapsulated([raw]) if obx.value(2).upper() == "ED" else pointer(raw) for raw in repeats]
    except OddValue as odd:
        context.notices.append(Notice("value", obx.where(5), str(odd)))
        return []


def _files(scope: Scope, obx: Segment, document_id: str, observation: Patch, as_of: str) -> Patch:
    """An R4 Observation cannot hold a file, so the file becomes a document that it derives from."""
    is_wrong = observation.get("status") == "entered-in-error"
    document: Patch = {"status": "entered-in-error" if is_wrong else "current"}
    if attachments := attachments_in(obx, scope.context):
        document |= {
            "type": observation["code"],
            "date": observation.get("issued"),
            "content": [{"attachment": attachment} for attachment in attachments],
            "context.encounter.0": observation.get("encounter"),
        }
        defaults = {"subject": scope.subject()}
        return {"derivedFrom": [scope.add("DocumentReference", document_id, obx, document, defaults, as_of=as_of)]}
    if is_wrong:
        scope.add("DocumentReference", document_id, obx, document, {}, patched_if_stored, as_of)
    return {"valueString": words} if (words := prose(obx.field(5))) else {}
