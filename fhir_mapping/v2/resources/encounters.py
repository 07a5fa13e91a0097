"""PV1 and PV2 to Encounter."""

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch, filled, patched, resource_id
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import TERMINOLOGY, concept, concept_from, standard, unchanged
from fhir_mapping.v2.datatypes.identifiers import extended_id
from fhir_mapping.v2.datatypes.people import inside, place, practitioner
from fhir_mapping.v2.datatypes.text import components
from fhir_mapping.v2.datatypes.times import date_time, in_order, moment
from fhir_mapping.v2.problems import OddValue
from fhir_mapping.v2.rules import ORIGINAL_TEXT, Converter, Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

# HL7 table 0004.
CLASSES = {
    "E": ("v3-ActCode", "EMER"),
    "I": ("v3-ActCode", "IMP"),
    "O": ("v3-ActCode", "AMB"),
    "P": ("v3-ActCode", "PRENC"),
    **{code: ("v2-0004", code) for code in "RBCNU"},
}
# Any other event leaves the status as it is.
STATUS_AFTER_EVENT = {
    "A01": "in-progress",  # admit
    "A03": "finished",  # discharge
    "A04": "in-progress",  # register
    "A05": "planned",  # pre-admit
    "A06": "in-progress",  # outpatient to inpatient
    "A07": "in-progress",  # inpatient to outpatient
    "A11": "cancelled",  # cancel admit
    "A13": "in-progress",  # cancel discharge
    "A14": "planned",  # pending admit
    "A21": "onleave",  # leave of absence
    "A22": "in-progress",  # return from leave
    "A23": "entered-in-error",  # delete visit
    "A27": "cancelled",  # cancel pending admit
    "A38": "cancelled",  # cancel pre-admit
    "A52": "in-progress",  # cancel leave
    "A53": "onleave",  # cancel return from leave
}
OPENING_EVENTS = frozenset({"A01", "A04"})
# In a pending or cancelled discharge, PV1-45 is a time that has not come.
NOT_DISCHARGED_EVENTS = frozenset({"A13", "A16", "A25"})


def _encounter_class(raw: str, _: Context) -> Json | None:
    code = components(raw, 1)[0].upper()
    if code and code not in CLASSES:
        raise OddValue("not a patient class")
    return {"system": TERMINOLOGY + CLASSES[code][0], "code": CLASSES[code][1]} if code else None


def _participant(role: str) -> Converter:
    return inside("individual", practitioner, lambda: {"type": [standard("v3-ParticipationType", role)]})


visit_number = extended_id("VN")
account_number = extended_id("AN")

PV1_TO_ENCOUNTER = Table(
    Rule("PV1-2", "class", _encounter_class),
    Rule("PV1-3", "location[]", inside("location", place)),
    Rule("PV1-4", "type.0", concept_from("v2-0007", unchanged("A C E L N R U"))),
    Rule("PV1-6", "location[]", inside("location", place, lambda: {"status": "completed"})),
    Rule("PV1-7", "participant[]", _participant("ATND")),
    Rule("PV1-8", "participant[]", _participant("REF")),
    Rule("PV1-9", "participant[]", _participant("CON")),
    Rule("PV1-10", "serviceType", concept),
    Rule("PV1-13", "hospitalization.reAdmission", concept),
    Rule("PV1-14", "hospitalization.admitSource", concept),
    Rule("PV1-17", "participant[]", _participant("ADM")),
    Rule("PV1-36", "hospitalization.dischargeDisposition", concept),
    Rule("PV1-38", "hospitalization.dietPreference.0", concept),
    Rule("PV1-44", "period.start", date_time),
    Rule("PV1-45", "period.end", date_time),
)
PV2_TO_ENCOUNTER = Table(
    Rule("PV2-3", "reasonCode", concept, repeats=True),
    Rule("PV2-25", "priority", concept),
)


def encounter_id(patient_id: str, number: Json) -> str:
    """The sender is no part of the key, so that a laboratory's results and the ADT feed meet on one encounter."""
    return resource_id(patient_id, "Encounter", number.get("system", ""), number["value"])


def map_visit_event(scope: Scope) -> None:
    """An ADT event, which speaks for the visit."""
    pv1 = scope.group.first("PV1")
    number = _number(scope)
    if pv1 is None or not (number or pv1.value(2) not in ("", "N") or pv1.field(3) or pv1.field(44)):
        return
    patch = _described(scope, pv1, number)
    _apply_event(scope, patch)
    if number:
        scope.encounter_id = encounter_id(scope.patient_id, number)
    else:
        scope.encounter_id = scope.id_for("Encounter", moment(pv1.field(44), scope.context.zone).utc)
    update = _opened_afresh if not number and scope.event in OPENING_EVENTS else _updated
    scope.add("Encounter", scope.encounter_id, pv1, patch, _defaults(scope, pv1, "in-progress"), update)


def map_mentioned_visit(scope: Scope) -> None:
    """The PV1 of any other message, which may be out of date and so only fills gaps."""
    pv1 = scope.group.first("PV1")
    if pv1 and (number := _number(scope)):
        scope.encounter_id = encounter_id(scope.patient_id, number)
        patch = _described(scope, pv1, number)
        defaults = _defaults(scope, pv1, "finished" if patch.get("period.end") else "unknown")
        scope.add("Encounter", scope.encounter_id, pv1, patch, defaults, _with_gaps_filled, as_of="")


def _number(scope: Scope) -> Json | None:
    """The visit number. Sites that send none tell visits apart by account."""
    group, context = scope.group, scope.context
    number: Json | None = visit_number(group.field("PV1", 19), context)
    return number or account_number(group.field("PID", 18), context)


def _described(scope: Scope, pv1: Segment, number: Json | None) -> Patch:
    patch = PV1_TO_ENCOUNTER.read(pv1, scope.context) | PV2_TO_ENCOUNTER.read(scope.group.first("PV2"), scope.context)
    if number:
        patch["identifier"] = [number]
    return patch


def _defaults(scope: Scope, pv1: Segment, status: str) -> Json:
    return {
        "status": "planned" if pv1.field(2) == "P" else status,
        "class": {"system": TERMINOLOGY + "v3-NullFlavor", "code": "UNK"},
        "subject": scope.subject(),
    }


def _apply_event(scope: Scope, patch: Patch) -> None:
    event = scope.event
    if event in NOT_DISCHARGED_EVENTS:
        patch.pop("period.end", None)
    if event == "A13":
        patch |= {"period.end": None, "hospitalization.dischargeDisposition": None}
    if event == "A12":
        patch["location[PV1-6]"] = None
    status = STATUS_AFTER_EVENT.get(event)
    # Some senders put the expected discharge in PV1-45.
    if status in (None, "in-progress") and (end := patch.get("period.end")) and in_order(end, scope.sent.fhir):
        status = "finished"
    if status:
        patch["status"] = status
    bound = "start" if event in OPENING_EVENTS else "end" if event == "A03" else None
    if bound and f"period.{bound}" not in patch and (occurred := _occurred(scope)):
        patch[_IMPLIED_PERIOD] = {bound: occurred}


_IMPLIED_PERIOD = "impliedPeriod"
"""Not an element: the event's own time, which `_updated` uses if no message has stated one."""


def _occurred(scope: Scope) -> str:
    group, zone = scope.group, scope.context.zone
    return moment(group.field("EVN", 6), zone).fhir or moment(group.field("EVN", 2), zone).fhir or scope.sent.fhir


def _updated(stored: Json, patch: Patch) -> Json:
    encounter = patched(stored, patch)
    if implied := encounter.pop(_IMPLIED_PERIOD, None):
        encounter["period"] = implied | encounter.get("period", {})
    if stored.get("status") == "finished" and encounter["status"] == "in-progress":
        encounter = patched(encounter, {"period.end": None})
    period = encounter.get("period", {})
    if len(period) == 2 and not in_order(period["start"], period["end"]):
        kept = [{"url": ORIGINAL_TEXT, "valueString": period["end"]}]
        encounter = patched(encounter, {"period.end": None, "extension[PV1-45]": kept})
    return encounter


def _opened_afresh(_: Json, patch: Patch) -> Json:
    """With no number to tell visits apart, a new admission must not inherit the last one's details."""
    return _updated({}, patch)


def _with_gaps_filled(stored: Json, patch: Patch) -> Json:
    return filled(stored, _updated({}, patch))
