"""A message explained: each segment's fields by name, beside the FHIR that it became."""

from collections import defaultdict
from dataclasses import dataclass, field

from fhir_mapping.exact_json import Json
from fhir_mapping.v2 import Conversion, MessageError, Segment, convert, read, read_header
from gateway.settings import Settings
from gateway.sync.standards import field_name


@dataclass(frozen=True)
class ExplainedField:
    field: str
    name: str
    value: str
    note: str
    """Why it was not mapped, or not as sent."""


@dataclass
class ExplainedSegment:
    segment: str
    note: str
    fields: list[ExplainedField]
    fhir: list[Json] = field(default_factory=list)


def explain(raw: bytes, settings: Settings) -> list[ExplainedSegment]:
    """As `convert` reads it under today's settings. Empty for bytes that are no message at all."""
    header = read_header(raw)
    sender = settings.for_sender(header)
    try:
        segments = read(raw, sender.charset).segments
    except MessageError:
        return []
    try:
        conversion = convert(raw, sender)
    except MessageError as error:
        return [_explained(segment, header.version, {error.where: error.cause}, []) for segment in segments]
    notes, resources = _notes(conversion), _resources_by_line(conversion)
    return [_explained(segment, header.version, notes, resources[segment.line]) for segment in segments]


def _notes(conversion: Conversion) -> dict[str, str]:
    words = {"code": "no LOINC code", "unit": "not a known unit", "value": ""}
    notices = [*conversion.unmapped_fields(), *conversion.notices]
    return {notice.where: words.get(notice.kind, "not mapped") or notice.detail for notice in notices}


def _resources_by_line(conversion: Conversion) -> dict[int, list[Json]]:
    resources = defaultdict(list)
    pids = (segment.line for segment in conversion.segments if segment.name == "PID")
    for change in (change for part in conversion.patients for change in part.changes):
        if resource := change.apply(None):
            resources[change.line or next(pids, 0)].append(resource)
    return resources


def _explained(segment: Segment, version: str, notes: dict[str, str], fhir: list[Json]) -> ExplainedSegment:
    fields = [
        ExplainedField(f"{segment.name}-{number}", field_name(version, segment.name, number), value, note)
        for number, value in enumerate(segment.fields[1:], 1)
        if (note := notes.get(segment.where(number), "")) or value
    ]
    return ExplainedSegment(segment.where(), notes.get(segment.where(), ""), fields, fhir)
