"""SCH and its resource segments to Appointment."""

from datetime import datetime, timedelta
from decimal import Decimal

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch, patched
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import concept, from_table
from fhir_mapping.v2.datatypes.identifiers import entity_id, entity_key
from fhir_mapping.v2.datatypes.numbers import decimal_or_none
from fhir_mapping.v2.datatypes.people import named, place, practitioner
from fhir_mapping.v2.datatypes.times import in_order, instant
from fhir_mapping.v2.problems import SEGMENT_SEQUENCE_ERROR, MessageError
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

# HL7 table 0278.
STATUSES = {
    "PENDING": "pending",
    "WAITLIST": "waitlist",
    "STARTED": "checked-in",
    "ARRIVED": "arrived",
    "DELETED": "entered-in-error",
    "NOSHOW": "noshow",
    **dict.fromkeys(("BOOKED", "OVERBOOK", "SCHEDULED"), "booked"),
    **dict.fromkeys(("COMPLETE", "COMPLETED"), "fulfilled"),
    **dict.fromkeys(("CANCELLED", "CANCELED", "DC", "DISCONTINUED"), "cancelled"),
}
# These events settle the status, whatever SCH-25 still says.
STATUS_AFTER_EVENT = {"S15": "cancelled", "S16": "cancelled", "S17": "entered-in-error", "S26": "noshow"}
SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hours"), 3600),
}

SCH_TO_APPOINTMENT = Table(
    Rule("SCH-1", "identifier[]", entity_id("PLAC")),
    Rule("SCH-2", "identifier[]", entity_id("FILL")),
    Rule("SCH-7", "reasonCode.0", concept),
    Rule("SCH-8", "appointmentType", concept),
    Rule("SCH-11.4", "start", instant),
    Rule("SCH-11.5", "end", instant),
    Rule("SCH-25", "status", from_table(STATUSES)),
)
TQ1_TO_APPOINTMENT = Table(Rule("TQ1-7", "start", instant), Rule("TQ1-8", "end", instant))
AIS_TO_APPOINTMENT = Table(Rule("AIS-4", "start", instant))
# Each names who or what takes part in its third field.
PARTICIPANTS = {"AIP": practitioner, "AIL": place, "AIG": named}
_NEED_NO_TIME = ("proposed", "cancelled", "waitlist")
_DURATIONS = (("SCH", 9, 10), ("AIS", 7, 8))


def map_appointment(scope: Scope) -> None:
    group, context = scope.group, scope.context
    sch = group.first("SCH")
    if sch is None:
        raise MessageError("SCH", "the message has no SCH segment", code=SEGMENT_SEQUENCE_ERROR)
    patch = AIS_TO_APPOINTMENT.read(group.first("AIS"), context) | SCH_TO_APPOINTMENT.read(sch, context)
    patch |= TQ1_TO_APPOINTMENT.read(group.first("TQ1"), context) | _participants(scope)
    if status := STATUS_AFTER_EVENT.get(scope.event):
        patch["status"] = status
    if services := [service for ais in group.all("AIS") if (service := concept(ais.field(3), context))]:
        patch["serviceType"] = services
    if notes := scope.notes(sch, *(segment for name in ("AIS", *PARTICIPANTS) for segment in group.all(name))):
        patch["comment"] = "\n".join(notes)
    if minutes := _minutes(scope):
        patch["minutesDuration"] = minutes
    numbers = [f"{field}:{number}" for field in (2, 1) if (number := entity_key(sch.field(field)))]
    id = scope.next_id("Appointment", next(iter(numbers), "") or patch.get("start") or scope.message_key)
    scope.add("Appointment", id, sch, patch, {}, _updated)
    scope.name_order(id, numbers)


def _participants(scope: Scope) -> Patch:
    patch = {"participant[PID-3]": [{"actor": scope.subject(), "status": "accepted"}]}
    for name in PARTICIPANTS:
        if segments := scope.group.all(name):
            actors = (_actor(segment, scope.context) for segment in segments if segment.value(2) != "D")
            patch[f"participant[{name}-3]"] = [{"actor": actor, "status": "accepted"} for actor in actors if actor]
    return patch


def _actor(segment: Segment, context: Context) -> Json | None:
    return PARTICIPANTS[segment.name](segment.field(3), context)


def _minutes(scope: Scope) -> int:
    for name, amount_field, unit_field in _DURATIONS:
        if segment := scope.group.first(name):
            amount = decimal_or_none(segment.value(amount_field)) or Decimal()
            # The standard's default unit is the second, but senders that give no unit mean minutes.
            minutes = amount * SECONDS_PER_UNIT.get(segment.value(unit_field).lower() or "min", 0) / 60
            if 1 <= minutes < 2**31:
                return int(minutes)
    return 0


def _updated(stored: Json, patch: Patch) -> Json:
    """FHIR wants a start and an end together, and allows few statuses without them."""
    appointment = patched(stored, patch)
    status = appointment.get("status", "booked")
    if "start" not in appointment:
        untimed = "cancelled" if status in ("noshow", "entered-in-error") else status
        return patched(appointment, {"end": None, "status": untimed if untimed in _NEED_NO_TIME else "proposed"})
    if status == "proposed":
        status = "booked"
    return appointment | {"status": status, "end": _end(appointment, stored, patch)}


def _end(appointment: Json, stored: Json, patch: Patch) -> str:
    """As stated; else from the duration, or the length that it had before it moved; else the start itself."""
    start: str = appointment["start"]
    unmoved = all(appointment.get(name) == stored.get(name) for name in ("start", "minutesDuration"))
    end: str | None = patch.get("end") or (appointment.get("end") if unmoved else None)
    if end and in_order(start, end):
        return end
    length = timedelta(minutes=appointment.get("minutesDuration", 0))
    if "minutesDuration" not in patch and "end" in stored:
        length = datetime.fromisoformat(stored["end"]) - datetime.fromisoformat(stored["start"])
    try:
        return (datetime.fromisoformat(start) + length).isoformat() if length else start
    except OverflowError:
        return start
