"""A message explained: each segment's fields by name, beside the FHIR that it became."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json
from fhir_mapping.v2 import Conversion, MessageError, Segment, convert, read, read_header
from gateway.settings import Settings
from gateway.sync.standards import field_name

_LINE_END = re.compile(r"\r\n|\r|\n")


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


def editable(raw: bytes) -> str:
    """A segment to a line."""
    return _LINE_END.sub("\n", raw.decode(_encoding(raw)))


def correction(edited: str, original: bytes) -> bytes | None:
    """In the original's encoding, or None if nothing was changed.

    A browser's text has one kind of line end, so the breaks that were inside fields are put back.
    """
    if _LINE_END.split(edited.strip("\r\n")) == editable(original).strip("\n").split("\n"):
        return None
    if len(re.findall(r"(?m)^MSH\W", _LINE_END.sub("\n", edited))) != 1:
        raise ChartgateError("the correction", "it must be one message, with one MSH segment")
    text = original.decode(_encoding(original))
    continuations = set(re.findall(r"(?<!\r)\n([^\r\n]*)", text))
    first, *rest = _LINE_END.split(edited.strip("\r\n"))
    joined = first + "".join(("\n" if line in continuations or "\r" not in text else "\r") + line for line in rest)
    try:
        return (joined + text[len(text.rstrip("\r\n")) :]).encode(_encoding(original))
    except UnicodeEncodeError as error:
        cause = f"the message's character set has no {error.object[error.start]!r}"
        raise ChartgateError("the correction", cause) from None


def _encoding(raw: bytes) -> str:
    """Latin-1 gives back the bytes of any other character set unharmed."""
    return "utf-8" if raw.decode("utf-8", "replace").encode() == raw else "latin-1"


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
