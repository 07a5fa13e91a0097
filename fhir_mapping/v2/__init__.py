"""HL7 v2 messages in, changes to FHIR resources and acknowledgements out. Start reading at `conversion.py`."""

from importlib import import_module
from typing import TYPE_CHECKING

from fhir_mapping.v2.changes import Change
from fhir_mapping.v2.problems import MessageError, Notice
from fhir_mapping.v2.settings import FieldRule, SenderSettings
from fhir_mapping.v2.wire.acknowledgements import acknowledge
from fhir_mapping.v2.wire.header import Header, read_header
from fhir_mapping.v2.wire.reader import MAX_MESSAGE_BYTES, Message, Segment, read
from fhir_mapping.v2.wire.splitter import split_messages

if TYPE_CHECKING:
    from fhir_mapping.v2.conversion import Conversion, PatientPart, convert
    from fhir_mapping.v2.resources.definitions import Definitions
    from fhir_mapping.v2.resources.patients import Identity
else:

    def __getattr__(name: str) -> object:
        """Every command reads the senders' settings, and few need the converter."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.conversion"), name)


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
