"""A small reader: segments and fields now, components and escapes only when a rule asks for them."""

from msgspec import Struct

from fhir_mapping.v2.problems import (
    DATA_TYPE_ERROR,
    SEGMENT_SEQUENCE_ERROR,
    MessageError,
    Notice,
)
from fhir_mapping.v2.wire.charsets import UTF_8, UTF_16_STARTS, codec_for, decode
from fhir_mapping.v2.wire.escapes import standardise, unescape
from fhir_mapping.v2.wire.header import Header, read_header
from fhir_mapping.v2.wire.lines import segment_lines

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
# A few bytes can become a whole resource, so size alone does not bound the memory that a message takes.
MAX_SEGMENTS = 100_000
MAX_LINES_AND_REPEATS = 1_000_000
MAX_FIELDS_AND_COMPONENTS = 3_000_000
NULL = '""'
"""HL7's explicit null, which deletes a value. An empty field keeps it."""


class Segment(Struct, eq=False, gc=False):
    name: str
    fields: list[str]
    """Numbered as HL7 does, MSH included: `fields[3]` is PID-3. Still escaped, and in the standard delimiters."""
    line: int
    occurrence: int
    fields_read: int = 0
    """One bit for each field that was asked for, from which the unmapped ones are reported."""

    def field(self, number: int) -> str:
        self.fields_read |= 1 << number
        return self.fields[number] if number < len(self.fields) else ""

    def value(self, number: int) -> str:
        """The first component of a field as plain text, and empty for a null."""
        raw = self.field(number)
        if raw.isalnum() or not raw:
            return raw
        first = raw.partition("^")[0].partition("~")[0]
        return "" if first == NULL else unescape(first).strip()

    def where(self, number: int | None = None) -> str:
        place = self.name if self.name == "MSH" else f"{self.name}[{self.occurrence}]"
        return place if number is None else f"{place}-{number}"


class Message(Struct):
    header: Header
    segments: list[Segment]
    notices: list[Notice]


def read(raw: bytes, charset: str | None = None) -> Message:
    """Read one message, in the given character set, else that of MSH-18, else UTF-8."""
    check_size(len(raw))
    check_not_utf_16(raw)
    header = read_header(raw)
    if not header.line:
        raise MessageError("MSH", "the message does not begin with MSH", code=SEGMENT_SEQUENCE_ERROR, rejected=True)
    if not header.delimiters:
        raise MessageError("MSH-2", "the encoding characters are not usable", code=DATA_TYPE_ERROR, rejected=True)
    codec = codec_for(charset or header.charset)
    notices = [] if codec else [Notice("value", "MSH-18", "unknown character set; read as UTF-8")]
    body = raw[raw.index(header.line) :].rstrip(b"\r\n\t \0\x1a\x1c")
    text, fitted = decode(body, codec or UTF_8)
    if not fitted:
        notices.append(Notice("value", "MSH-18", "bytes outside the character set were read as Windows-1252"))
    return Message(header, _segments(standardise(text, header.delimiters, codec or UTF_8)), notices)


def _segments(text: str) -> list[Segment]:
    segments: list[Segment] = []
    seen: dict[str, int] = {}
    for content in _bounded_lines(text):
        name = content[:3]
        seen[name] = occurrence = seen.get(name, 0) + 1
        segments.append(Segment(name, content.split("|"), len(segments), occurrence))
    if seen.get("MSH") != 1:
        remedy = "send one message at a time"
        raise MessageError("MSH[2]", "a second message begins inside this one", remedy, code=SEGMENT_SEQUENCE_ERROR)
    segments[0].fields.insert(1, "|")
    return segments


def _bounded_lines(text: str) -> list[str]:
    if len(text) > MAX_LINES_AND_REPEATS and sum(map(text.count, "\r\n~")) > MAX_LINES_AND_REPEATS:
        raise MessageError("MSH", f"the message has over {MAX_LINES_AND_REPEATS:,} lines and repeats", rejected=True)
    if len(text) > MAX_FIELDS_AND_COMPONENTS and sum(map(text.count, "|^&")) > MAX_FIELDS_AND_COMPONENTS:
        cause = f"the message has over {MAX_FIELDS_AND_COMPONENTS:,} fields and components"
        raise MessageError("MSH", cause, rejected=True)
    lines = segment_lines(text)
    if len(lines) > MAX_SEGMENTS:
        raise MessageError("MSH", f"the message has over {MAX_SEGMENTS:,} segments", rejected=True)
    return lines


def check_size(byte_count: int) -> None:
    if byte_count > MAX_MESSAGE_BYTES:
        raise MessageError("MSH", f"the message is larger than {MAX_MESSAGE_BYTES >> 20} MiB", rejected=True)


def check_not_utf_16(start: bytes) -> None:
    if start.startswith(UTF_16_STARTS):
        raise MessageError("MSH-18", "the text is UTF-16", "save it as UTF-8", code=DATA_TYPE_ERROR, rejected=True)
