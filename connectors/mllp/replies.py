"""What an acknowledgement says."""

from typing import NamedTuple

from connectors.failures import OutcomeUnknown
from fhir_mapping.v2 import MessageError, read
from fhir_mapping.v2.wire.escapes import unescape
from fhir_mapping.wording import clip, one_line

_CODES = ("AA", "AE", "AR", "CA", "CE", "CR")


class Acknowledgement(NamedTuple):
    code: str
    control_id: str
    text: str

    @property
    def is_acceptance(self) -> bool:
        return self.code in ("AA", "CA")


def acknowledgement_in(reply: bytes, where: str) -> Acknowledgement:
    try:
        segments = read(reply).segments
    except MessageError:
        segments = []
    msa = next((segment for segment in segments if segment.name == "MSA"), None)
    if msa is None or msa.value(1) not in _CODES:
        raise OutcomeUnknown(where, "the reply is not an acknowledgement")
    errors = [err.field(8) or err.field(7) or err.field(3) or err.field(1) for err in segments if err.name == "ERR"]
    text = "; ".join(filter(None, errors)) or msa.field(3)
    return Acknowledgement(msa.value(1), unescape(msa.field(2)), clip(one_line(unescape(text)), 300))
