"""What can go wrong with a message: an error refuses it, and a notice only reports."""

from typing import Literal, NamedTuple

from fhir_mapping.errors import ChartgateError

# HL7 table 0357, message error condition codes.
SEGMENT_SEQUENCE_ERROR = "100"
REQUIRED_FIELD_MISSING = "101"
DATA_TYPE_ERROR = "102"
INTERNAL_ERROR = "207"
LONGEST_DETAIL = 100


class MessageError(ChartgateError):
    """A message that cannot be taken in. The cause is logged and sent back, so it never quotes the message."""

    def __init__(
        self, where: str, cause: str, remedy: str = "", *, code: str = INTERNAL_ERROR, rejected: bool = False
    ) -> None:
        super().__init__(where, cause, remedy)
        self.code = code
        self.rejected = rejected


class OddValue(Exception):
    """A field that does not fit its data type. It is kept as text, and becomes a notice."""


class Notice(NamedTuple):
    """Something that was not mapped, or not as sent. The detail holds no patient content."""

    kind: Literal["segment", "field", "value", "code", "unit", "type"]
    where: str
    detail: str
