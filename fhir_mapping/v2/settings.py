"""What may be configured for each sender. None of it is needed to start."""

import re
from dataclasses import dataclass, field
from typing import Literal, get_args
from zoneinfo import ZoneInfo

from fhir_mapping.v2.wire.charsets import codec_for

LOINC_CODE = re.compile(r"[0-9]{1,7}-[0-9]")
URI = re.compile(r"[a-z][a-z0-9+.-]*:\S+")
_FIELD = re.compile(r"[A-Z][A-Z0-9]{2}-[1-9][0-9]{0,2}(\.[1-9][0-9]?)?")
_RESOURCES = (
    "AllergyIntolerance",
    "Appointment",
    "Condition",
    "DiagnosticReport",
    "DocumentReference",
    "Encounter",
    "Immunization",
    "MedicationAdministration",
    "MedicationDispense",
    "MedicationRequest",
    "Observation",
    "Patient",
    "Procedure",
    "ServiceRequest",
    "Specimen",
)
RuleType = Literal["string", "boolean", "decimal", "date", "dateTime", "CodeableConcept"]
# The elements that a rule may set, and the type of each.
RULE_ELEMENTS = {
    "Appointment.description": "string",
    "Appointment.patientInstruction": "string",
    "Condition.severity": "CodeableConcept",
    "DiagnosticReport.conclusion": "string",
    "DocumentReference.description": "string",
    "Encounter.priority": "CodeableConcept",
    "Encounter.serviceType": "CodeableConcept",
    "Observation.bodySite": "CodeableConcept",
    "Observation.method": "CodeableConcept",
    "Patient.maritalStatus": "CodeableConcept",
    "Procedure.outcome": "CodeableConcept",
    "ServiceRequest.patientInstruction": "string",
    "Specimen.type": "CodeableConcept",
}


@dataclass(frozen=True)
class FieldRule:
    """Copies a field that the built-in mappings leave out, usually from a Z-segment."""

    field: str
    """Such as `ZPI-2`, or `ZPI-2.1` for one component."""
    to: str
    """A resource type, which gets an extension, or one of `RULE_ELEMENTS`."""
    type: RuleType = "string"
    """The extension's type. An element has its own."""
    url: str | None = None
    """The extension's URL. By default it is made from the field's name."""

    def __post_init__(self) -> None:
        if not _FIELD.fullmatch(self.field):
            raise ValueError(f"rule field {self.field!r} is not written like ZPI-2 or ZPI-2.1")
        if self.to not in _RESOURCES and self.to not in RULE_ELEMENTS:
            raise ValueError(f"rule target {self.to!r} is not one of {', '.join((*_RESOURCES, *RULE_ELEMENTS))}")
        if self.type not in get_args(RuleType):
            raise ValueError(f"rule type {self.type!r} is not one of {', '.join(get_args(RuleType))}")
        if self.url is not None and (self.to in RULE_ELEMENTS or not URI.fullmatch(self.url)):
            raise ValueError(f"rule url {self.url!r} must be an absolute URI, on a rule that makes an extension")


@dataclass(frozen=True)
class SenderSettings:
    time_zone: str | None = None
    """An IANA name, for messages that give no offset. None means UTC."""
    charset: str | None = None
    """Overrides MSH-18."""
    authorities: dict[str, str] = field(default_factory=dict)
    """Assigning authority to identifier system. The key "" is for record numbers with no authority."""
    codes: dict[str, str] = field(default_factory=dict)
    """Local test code to LOINC."""
    units: dict[str, str] = field(default_factory=dict)
    """Unit as sent to UCUM."""
    flags: dict[str, str] = field(default_factory=dict)
    """OBX-8 as sent to the code of HL7's table 0078, such as HH."""
    rules: tuple[FieldRule, ...] = ()

    def __post_init__(self) -> None:
        if self.time_zone is not None:
            _check_zone(self.time_zone)
        if self.charset is not None and not codec_for(self.charset):
            raise ValueError(f"unknown character set {self.charset!r}; use a name such as 8859/1 or windows-1252")
        _check_values(self.authorities, URI, "an absolute URI")
        _check_values(self.codes, LOINC_CODE, "a LOINC code")
        _check_values(self.flags, re.compile("HH|LL|AA|H|L|A|N"), "HH, LL, AA, H, L, A or N")
        _check_values(self.units, re.compile(r"[!-~]+"), "a UCUM unit")


def _check_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"unknown time zone {name!r}; use an IANA name such as America/New_York") from None


def _check_values(aliases: dict[str, str], form: re.Pattern[str], expected: str) -> None:
    for alias, value in aliases.items():
        if not form.fullmatch(value):
            raise ValueError(f"{alias!r} maps to {value!r}, which is not {expected}")
