"""What a converter may know beyond the field in hand."""

from dataclasses import dataclass
from datetime import tzinfo

from fhir_mapping.v2.problems import Notice
from fhir_mapping.v2.settings import SenderSettings


@dataclass(slots=True)
class Context:
    sender: str
    settings: SenderSettings
    zone: tzinfo
    """For times that have no offset of their own."""
    notices: list[Notice]
