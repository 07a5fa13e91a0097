"""HL7 v2 messages in, changes to FHIR resources and acknowledgements out. Start reading at `conversion.py`."""

from fhir_mapping.v2.changes import Change
from fhir_mapping.v2.problems import MessageError, Notice
from fhir_mapping.v2.settings import FieldRule, SenderSettings
from fhir_mapping.v2.wire.acknowledgements import acknowledge
from fhir_mapping.v2.wire.header import Header, read_header
from fhir_mapping.v2.wire.reader import MAX_MESSAGE_BYTES, Message, Segment, read
from fhir_mapping.v2.wire.splitter import split_messages

# Every command reads the senders' settings, and few need the converter.
lazy from fhir_mapping.v2.conversion import Conversion, PatientPart, convert
lazy from fhir_mapping.v2.resources.definitions import Definitions
lazy from fhir_mapping.v2.resources.patients import Identity

__all__ = [
    "MAX_MESSAGE_BYTES",
    "Change",
    "Conversion",
    "Definitions",
    "FieldRule",
    "Header",
    "Identity",
    "Message",
    "MessageError",
    "Notice",
    "PatientPart",
    "Segment",
    "SenderSettings",
    "acknowledge",
    "convert",
    "read",
    "read_header",
    "split_messages",
]
