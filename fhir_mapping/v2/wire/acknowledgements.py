"""Acknowledgements, in the sender's own version and delimiters."""

import re
from datetime import datetime

from fhir_mapping.v2.problems import MessageError
from fhir_mapping.v2.wire.escapes import STANDARD, Delimiters, escape
from fhir_mapping.v2.wire.header import Header

_ASSUMED_VERSION = "2.5.1"
_VERSION = re.compile(r"2\.[0-9](\.[0-9])?")
_PLACE = re.compile(r"([A-Z][A-Z0-9]{2})(?:\[([0-9]+)\])?(?:-([0-9]+))?")
# HL7 table 0357.
_CONDITIONS = {
    "100": "Segment sequence error",
    "101": "Required field missing",
    "102": "Data type error",
    "103": "Table value not found",
    "200": "Unsupported message type",
    "201": "Unsupported event code",
    "202": "Unsupported processing id",
    "203": "Unsupported version id",
    "204": "Unknown key identifier",
    "205": "Duplicate key identifier",
    "206": "Application record locked",
    "207": "Application internal error",
}


def acknowledge(
    header: Header, code: str, error: MessageError | None = None, *, now: datetime, control_id: str
) -> bytes:
    """The unframed ACK for a message. The code is AA, AE, AR, CA, CE or CR."""
    marks = header.delimiters or STANDARD
    version = header.version if _VERSION.fullmatch(header.version) else _ASSUMED_VERSION
    sent = _sent_fields(header, marks)
    time = escape(now.strftime("%Y%m%d%H%M%S%z"), marks)
    kind = _message_type(sent[9], version, marks)
    msh = ["MSH", "".join(marks[1:]), sent[5], sent[6], sent[3], sent[4], time, "", kind, escape(control_id, marks)]
    segments = [[*msh, sent[11] or "P", version, *[""] * 5, sent[18]], ["MSA", code, sent[10]]]
    if error:
        segments.append(_err(error, version, marks))
        if version < "2.5":
            segments[1].append(_text(error.cause[:80], marks))
    # MSA-2 is required, so its separator stays even when the control id could not be read.
    lines = [marks.field.join(fields) for fields in segments]
    return "\r".join([lines[0].rstrip(marks.field), *lines[1:], ""]).encode("latin-1", "replace")


def _sent_fields(header: Header, marks: Delimiters) -> list[str]:
    """MSH by field number. Latin-1 maps bytes to characters one to one, so any character set survives the echo."""
    return ["", *header.line.decode("latin-1").split(marks.field), *[""] * 18]


def _message_type(sent_type: str, version: str, marks: Delimiters) -> str:
    event = sent_type.partition(marks.component)[2].partition(marks.component)[0]
    structure = "ACK" if version >= "2.3.1" else ""
    return marks.component.join(("ACK", event, structure)).rstrip(marks.component)


def _err(error: MessageError, version: str, marks: Delimiters) -> list[str]:
    place = _PLACE.match(error.where)
    location = [place[1], place[2] or "1", place[3] or ""] if place else ["", "", ""]
    explanation = _text(str(error), marks)
    if version < "2.5":
        condition = marks.subcomponent.join((error.code, explanation, "HL70357"))
        return ["ERR", marks.component.join((*location, condition))]
    condition = marks.component.join((error.code, _CONDITIONS.get(error.code, ""), "HL70357"))
    return ["ERR", "", marks.component.join(location).rstrip(marks.component), condition, "E", "", "", "", explanation]


def _text(text: str, marks: Delimiters) -> str:
    """ASCII, which is valid in whichever character set the sender uses."""
    return escape(text.encode("ascii", "replace").decode(), marks)
