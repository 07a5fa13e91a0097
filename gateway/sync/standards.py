"""Judges files by the standards: HL7 v2 with hl7apy, FHIR with fhir.resources. Intake is far more forgiving."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

import hl7apy
from hl7apy.core import Element, Segment
from hl7apy.exceptions import HL7apyException, ValidationError
from hl7apy.parser import parse_message

from connectors.files import UnreadableFile, kind_of, lines, messages_in, whole
from fhir_mapping.bundles import resources_in
from fhir_mapping.exact_json import decode
from fhir_mapping.outline import Outline
from fhir_mapping.v2 import Message, MessageError, read, read_header
from fhir_mapping.validation import fhir_problems
from gateway.settings import Settings

_NEAREST_VERSION = {"2.7.1": "2.7"}


def check_file(path: Path, settings: Settings) -> Iterator[tuple[str, list[str]]]:
    """The place of each message or resource, with its problems."""
    kind = kind_of(path, was_named=True)
    if kind == "hl7v2":
        for number, raw in enumerate(messages_in(path), 1):
            yield f"{path}, message {number}", v2_problems(raw, settings.for_sender(read_header(raw)).charset)
        return
    if kind is None:
        raise UnreadableFile(str(path), "this is neither FHIR JSON, NDJSON nor HL7 v2")
    for where, text in lines(path) if kind == "ndjson" else [(str(path), whole(path))]:
        for item in resources_in(text, where):
            yield item.where, fhir_problems(decode(item.content)) if isinstance(item, Outline) else [item.cause]


def v2_problems(raw: bytes, charset: str | None = None) -> list[str]:
    try:
        message = read(raw, charset)
        parsed = parse_message(_plain_text(message))
        return [*_misplaced_segments(message, parsed), *_errors(parsed)]
    except (MessageError, HL7apyException) as error:
        return [str(error)]
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        return [f"hl7apy cannot check this message ({type(error).__name__}: {error})"]


def field_name(version: str, segment: str, number: int) -> str:
    """Such as "patient name" for PID-5, or nothing for a field that the standard does not have."""
    for candidate in (version, "2.5.1", "2.8.2"):
        if candidate in hl7apy.SUPPORTED_LIBRARIES:
            field = hl7apy.load_library(candidate).FIELDS.get(f"{segment}_{number}")
            if field and field[3]:
                return str(field[3]).replace("_", " ").lower()
    return ""


def _plain_text(message: Message) -> str:
    """With standard delimiters and line ends, which are all that hl7apy reads."""
    msh, *others = [segment.fields for segment in message.segments]
    header = ["MSH", "^~\\&", *msh[3:]]
    if version := _NEAREST_VERSION.get(message.header.version):
        header[11] = version
    return "\r".join(map("|".join, [header, *others]))


def _errors(parsed: Element) -> list[str]:
    # hl7apy raises only the first error, and gives the rest only to a named file.
    with NamedTemporaryFile("r") as report:
        try:
            parsed.validate(report_file=report.name)
        except ValidationError:
            return [line.removeprefix("Error: ").strip() for line in report if line.startswith("Error: ")]
    return []


def _misplaced_segments(message: Message, parsed: Element) -> list[str]:
    """hl7apy drops, without a word, a segment that has no place in the message's structure."""
    dropped = Counter(segment.name for segment in message.segments) - Counter(_segment_names(parsed))
    return [f"{name} has no place where it stands in {parsed.name}" for name in dropped if not name.startswith("Z")]


def _segment_names(element: Element) -> Iterator[str]:
    for child in element.children:
        yield from [child.name] if isinstance(child, Segment) else _segment_names(child)
