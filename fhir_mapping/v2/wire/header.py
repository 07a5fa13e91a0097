"""The MSH segment, read alone: enough to file a message and to answer it, even when the rest is unreadable."""

import re
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

from fhir_mapping.v2.wire.charsets import UTF_8, codec_for, decode
from fhir_mapping.v2.wire.escapes import STANDARD, Delimiters, delimiters_of, standardise, unescape

# Before MSH there may be a byte order mark, framing, blank lines and batch headers.
_MSH = re.compile(rb"(?:\xef\xbb\xbf|[\s\0]|[FB]HS[^\r\n]*+)*+(MSH[^\w\s][^\r\n\x0b\x1c]{0,8192})")
_RECURRING_FIELDS = itemgetter(3, 4, 9, 11, 12, 15, 16)
_EMPTY_FIELDS = ("",) * 18


@dataclass(slots=True)
class Header:
    application: str = ""
    facility: str = ""
    type: str = ""
    control_id: str = ""
    processing_id: str = ""
    version: str = ""
    accept_ack: str = ""
    application_ack: str = ""
    charset: str = ""
    delimiters: Delimiters | None = None
    line: bytes = b""
    """The segment as sent, so that an acknowledgement can echo its fields byte for byte."""

    @property
    def sender(self) -> str:
        return f"{self.application}@{self.facility}"


def read_header(raw: bytes) -> Header:
    """Whatever can be read of a message's header. Never raises."""
    match = _MSH.match(raw)
    if not match:
        return Header()
    line = match[1]
    delimiters = delimiters_of(chr(line[3]), line[4:].partition(line[3:4])[0][:9].decode("latin-1"))
    fields = _fields(line, delimiters or STANDARD, UTF_8)
    # With code switching the first repeat is empty or ASCII, and the last names the wider set.
    charset = fields[18].rpartition("~")[2].strip()
    if not line.isascii():
        fields = _fields(line, delimiters or STANDARD, codec_for(charset) or UTF_8)
    application, facility, kind, *handling = _recurring(*_RECURRING_FIELDS(fields))
    processing_id, version, accept_ack, application_ack = handling
    control_id = unescape(fields[10])
    return Header(
        application, facility, kind, control_id, processing_id, version, accept_ack, application_ack, charset,
        delimiters, line,
    )  # fmt: skip


@lru_cache(maxsize=256)
def _recurring(application: str, facility: str, kind: str, *handling: str) -> tuple[str, ...]:
    """The fields that are the same in message after message."""
    event = "^".join(kind.replace(" ", "").upper().split("^")[:2]).rstrip("^")
    return _first_component(application), _first_component(facility), event, *map(_first_component, handling)


def _first_component(raw: str) -> str:
    return unescape(raw.partition("^")[0]).strip()


def _fields(line: bytes, delimiters: Delimiters, codec: str) -> list[str]:
    text = standardise(decode(line, codec)[0], delimiters, codec)
    return ["", *text.split("|"), *_EMPTY_FIELDS]
