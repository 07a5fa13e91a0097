"""One message to the changes that it makes, patient by patient."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Change, shortened
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.times import moment, zone_of
from fhir_mapping.v2.groups import by_attendee, by_patient, grouped
from fhir_mapping.v2.message_types import MESSAGE_TYPES, MessageType, PriorAction
from fhir_mapping.v2.problems import REQUIRED_FIELD_MISSING, SEGMENT_SEQUENCE_ERROR, MessageError, Notice
from fhir_mapping.v2.resources.definitions import Definitions
from fhir_mapping.v2.resources.encounters import encounter_id, visit_number
from fhir_mapping.v2.resources.patients import Identity, identify, patient_change
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.sender_rules import apply_sender_rules
from fhir_mapping.v2.settings import SenderSettings
from fhir_mapping.v2.wire.header import Header
from fhir_mapping.v2.wire.reader import Message, Segment, read

_DEFAULT_SETTINGS = SenderSettings()
# Relative references in a bundle resolve only against a RESTful base. This one can name no real server.
_BASE_URL = "https://chartgate.invalid/fhir/"
# Times close to the message's own, whose offset stands in for one that MSH-7 lacks.
_RECENT_TIMES = {"MSH": (7,), "EVN": (2,), "OBR": (22, 7), "OBX": (14,)}


@dataclass(slots=True)
class PatientPart:
    identity: Identity
    patient_id: str
    changes: list[Change]
    """The Patient comes first."""
    updates_demographics: bool
    prior: Identity | None = None
    prior_action: PriorAction | None = None
    prior_visits: list[str] = field(default_factory=list)
    """The ids of the prior patient's encounters that are to move."""


@dataclass(slots=True)
class Conversion:
    header: Header
    patients: list[PatientPart]
    supported: bool
    notices: list[Notice]
    segments: list[Segment]

    def unmapped_fields(self) -> list[Notice]:
        """The filled fields that no rule read, in segments that were otherwise mapped."""
        return [
            Notice("field", segment.where(number), f"{segment.name}-{number}")
            for segment in self.segments[1:]
            if segment.fields_read
            for number, raw in enumerate(segment.fields[1:], 1)
            if raw.strip("^~& ") and not segment.fields_read >> number & 1 and not (number == 1 and raw.isdigit())
        ]

    def bundle(self) -> Json:
        """A FHIR R4 transaction of what this message says, taken alone."""
        resources: dict[str, Json] = {}
        for part in self.patients:
            for change in part.changes:
                url = f"{change.type}/{change.id}"
                if resource := change.apply(resources.get(url)):
                    resources[url] = resource
        bundle: Json = {"resourceType": "Bundle", "type": "transaction"}
        if resources:
            bundle["entry"] = [
                {"fullUrl": _BASE_URL + url, "resource": resource, "request": {"method": "PUT", "url": url}}
                for url, resource in resources.items()
            ]
        return bundle


def convert(
    raw: bytes,
    settings: SenderSettings = _DEFAULT_SETTINGS,
    ids: Mapping[str, str] = frozendict(),
    definitions: Definitions | None = None,
) -> Conversion:
    """Convert one message. `ids` gives the id to use in place of a patient's `Identity.default_id`, or a change's.
    A caller that changes nothing in its conversions gets them sooner by giving them all the same `definitions`.

    Raises MessageError if the message cannot be read, or does not say which patient it is about.
    """
    message = read(raw, settings.charset)
    name = _type_name(message)
    if name not in MESSAGE_TYPES:
        notices = [*message.notices, Notice("type", "MSH-9", name)]
        return Conversion(message.header, [], False, notices, message.segments)
    parts = _patient_parts(message, name, settings, ids, definitions or Definitions())
    unmapped = [Notice("segment", each.where(), each.name) for each in message.segments if not each.fields_read]
    return Conversion(message.header, parts, True, message.notices + unmapped, message.segments)


def _type_name(message: Message) -> str:
    name = message.header.type
    if not name:
        raise MessageError("MSH-9", "the message type is missing", code=REQUIRED_FIELD_MISSING, rejected=True)
    if name == "ADT":
        # Before version 2.3 the event was only in EVN-1.
        return next((f"ADT^{each.value(1)[:3]}" for each in message.segments if each.name == "EVN"), name)
    return name


def _patient_parts(
    message: Message, name: str, settings: SenderSettings, ids: Mapping[str, str], definitions: Definitions
) -> list[PatientPart]:
    kind, msh = MESSAGE_TYPES[name], message.segments[0]
    context = Context(message.header.sender, settings, _zone(message.segments, settings), message.notices)
    sent = moment(msh.field(7), context.zone)
    message_key = shortened(f"{msh.field(7)} {message.header.control_id}")
    as_of = _recorded(message.segments, context.zone) or sent.utc
    occurrences: dict[tuple[str, ...], int] = {}
    parts = []
    for segments in _patient_segments(message.segments, kind):
        group = grouped(segments, kind.specimen_first)
        identity = identify(group.all("PID")[0], context)
        patient_id = ids.get(identity.default_id, identity.default_id)
        scope = Scope(context, name[4:], message_key, sent, as_of, group, patient_id, occurrences, ids, definitions)
        part = _mapped(scope, segments, identity, kind)
        parts += _with_priors(part, scope, kind.prior_action, ids) if kind.prior_action else [part]
    return parts


def _patient_segments(segments: list[Segment], kind: MessageType) -> list[list[Segment]]:
    if kind.scheduling:
        return by_attendee(segments)
    groups = by_patient(segments)
    if not groups:
        raise MessageError("PID", "the message has no PID segment", code=SEGMENT_SEQUENCE_ERROR)
    return groups


def _recorded(segments: list[Segment], zone: tzinfo) -> str:
    """EVN-2, not EVN-6: an event may be backdated, and still be the latest news."""
    for segment in segments:
        if segment.name in ("EVN", "PID"):
            return moment(segment.field(2), zone).utc if segment.name == "EVN" else ""
    return ""


def _zone(segments: list[Segment], settings: SenderSettings) -> tzinfo:
    for segment in segments:
        for number in _RECENT_TIMES.get(segment.name, ()):
            raw = segment.fields[number] if number < len(segment.fields) else ""
            if not raw.isdigit() and (zone := zone_of(raw)):
                return zone
    return ZoneInfo(settings.time_zone) if settings.time_zone else UTC


def _mapped(scope: Scope, segments: list[Segment], identity: Identity, kind: MessageType) -> PatientPart:
    as_of = scope.as_of if kind.from_registration else None
    scope.changes[scope.patient_id] = patient_change(identity, scope.patient_id, scope.group, as_of, scope.context)
    for step in kind.steps:
        step(scope)
    apply_sender_rules(scope, segments)
    return PatientPart(identity, scope.patient_id, list(scope.changes.values()), kind.updates_demographics)


def _with_priors(part: PatientPart, scope: Scope, action: PriorAction, ids: Mapping[str, str]) -> list[PatientPart]:
    """The part once for each patient that its MRG segments name."""
    merges = scope.group.all("MRG")
    if not merges:
        raise MessageError("MRG", "the message has no MRG segment", code=SEGMENT_SEQUENCE_ERROR)
    parts: dict[str, PatientPart] = {}
    for mrg in merges:
        if action == "move-visit" and not (mrg.value(1) or mrg.value(4)):
            # The visit moves between one patient's accounts, which a chart does not show.
            continue
        prior = identify(mrg, scope.context)
        changes = part.changes[:1] if parts else part.changes
        with_prior = replace(part, changes=changes, prior=prior, prior_action=action, prior_visits=[])
        with_prior = parts.setdefault(prior.default_id, with_prior)
        if action == "move-visit" and (number := visit_number(mrg.field(5), scope.context)):
            with_prior.prior_visits.append(encounter_id(ids.get(prior.default_id, prior.default_id), number))
    return list(parts.values()) or [part]
