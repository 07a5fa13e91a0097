"""The results in a message that cannot be converted as a whole, so that a critical one is not missed."""

import re

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.conversion import convert
from fhir_mapping.v2.problems import MessageError
from fhir_mapping.v2.settings import SenderSettings
from fhir_mapping.v2.wire.header import read_header

_RESULT_SEGMENT = re.compile(rb"(?:^|(?<=[\r\n]))OB[RX]\W[^\r\n]*")
_PLAIN_HEADER = rb"MSH|^~\&"


def salvaged_observations(raw: bytes, settings: SenderSettings) -> list[Json]:
    """The message's OBR and OBX segments, read as an ORU about nobody in particular."""
    if not (results := _RESULT_SEGMENT.findall(raw)):
        return []
    header = read_header(raw)
    line = header.line if header.delimiters else _PLAIN_HEADER
    separator, component = line[3:4], line[4:5]
    msh = [*line.split(separator), *[b""] * 8]
    msh[8] = b"ORU%bR01" % component
    segments = [separator.join(msh), separator.join([b"PID", b"", b"", b"nobody"]), *results]
    try:
        entries = convert(b"\r".join(segments), settings).bundle()["entry"]
    except MessageError:
        return []
    return [entry["resource"] for entry in entries if entry["resource"]["resourceType"] == "Observation"]
