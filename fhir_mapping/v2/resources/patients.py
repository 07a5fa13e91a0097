"""PID, PD1, NK1 and MRG to Patient."""

from dataclasses import dataclass

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Change, Patch, filled, patched, resource_id
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import concept, concept_from, from_table, unchanged, yes_or_no
from fhir_mapping.v2.datatypes.people import address, human_name, inside, organisation, practitioner, telecom
from fhir_mapping.v2.datatypes.text import components
from fhir_mapping.v2.datatypes.times import date, date_time
from fhir_mapping.v2.groups import PatientGroup
from fhir_mapping.v2.problems import REQUIRED_FIELD_MISSING, MessageError
from fhir_mapping.v2.record_numbers import linking, patient_numbers
from fhir_mapping.v2.rules import Converter, Rule, Table
from fhir_mapping.v2.wire.reader import Segment

# HL7 tables 0001, 0002 and 0063.
GENDERS = {"F": "female", "M": "male", "U": "unknown", **dict.fromkeys("OANX", "other")}
GENDERS |= {gender.upper(): gender for gender in GENDERS.values()}
MARITAL_STATUSES = unchanged("D I M S W") | {"A": "L", "E": "L", "G": "T", "P": "T", "R": "T", "N": "A", "B": "U"}
RELATIONSHIPS = {
    **unchanged("BRO FTH MTH SIS"),
    "CHD": "CHILD",
    "DOM": "DOMPART",
    "FND": "FRND",
    "GCH": "GRNDCHILD",
    "GRD": "GUARD",
    "GRP": "GRPRN",
    "PAR": "PRN",
    "SIB": "SIB",
    "SPO": "SPS",
}
# The commonest languages, by their codes in ISO 639-2 and 639-1.
LANGUAGES = {"ara": "ar", "chi": "zh", "eng": "en", "fre": "fr", "ger": "de", "por": "pt", "rus": "ru", "spa": "es"}
LANGUAGES |= {"deu": "de", "fra": "fr", "zho": "zh"} | unchanged("ar bn de en es fr hi it ja ko nl pl pt ru zh")


def _coded_extension(name: str) -> Converter:
    return inside("valueCodeableConcept", concept, lambda: {"url": f"urn:chartgate:v2:{name}"})


def _mothers_maiden_name(raw: str, _: Context) -> Json | None:
    family = components(raw, 1)[0].partition("&")[0].strip()
    url = "http://hl7.org/fhir/StructureDefinition/patient-mothersMaidenName"
    return {"url": url, "valueString": family} if family else None


def _language(raw: str, _: Context) -> Json | None:
    """FHIR allows only BCP 47 codes here, so any other language is kept as words."""
    code, words = components(raw, 2)
    found: Json = {"text": words or code} if words or code else {}
    if tag := LANGUAGES.get(code.lower()):
        found["coding"] = [{"system": "urn:ietf:bcp:47", "code": tag}]
    return found or None


PID_TO_PATIENT = Table(
    Rule("PID-5", "name", human_name, repeats=True),
    Rule("PID-6", "extension[]", _mothers_maiden_name),
    Rule("PID-7", "birthDate", date),
    Rule("PID-8", "gender", from_table(GENDERS)),
    Rule("PID-10", "extension[]", _coded_extension("race")),
    Rule("PID-11", "address", address, repeats=True),
    Rule("PID-13", "telecom[]", telecom("home")),
    Rule("PID-14", "telecom[]", telecom("work")),
    Rule("PID-15", "communication.0.language", _language),
    Rule("PID-16", "maritalStatus", concept_from("v3-MaritalStatus", MARITAL_STATUSES)),
    Rule("PID-22", "extension[]", _coded_extension("ethnicity")),
    Rule("PID-24", "multipleBirthBoolean", yes_or_no),
    Rule("PID-29", "deceasedDateTime", date_time),
    Rule("PID-30", "deceasedBoolean", yes_or_no),
    Rule("PID-40", "telecom[]", telecom("home")),
)
PD1_TO_PATIENT = Table(
    Rule("PD1-3", "generalPractitioner[]", organisation),
    Rule("PD1-4", "generalPractitioner[]", practitioner),
)
NK1_TO_CONTACT = Table(
    Rule("NK1-2", "name", human_name),
    Rule("NK1-3", "relationship.0", concept_from("v3-RoleCode", RELATIONSHIPS)),
    Rule("NK1-4", "address", address),
    Rule("NK1-5", "telecom", telecom("home"), repeats=True),
    Rule("NK1-6", "workTelecom", telecom("work"), repeats=True),
    Rule("NK1-7", "role", concept_from("v2-0131", unchanged("C E F I N S U"))),
    Rule("NK1-13", "organization", organisation),
    Rule("NK1-15", "gender", from_table(GENDERS)),
)
MRG_TO_PATIENT = Table(Rule("MRG-7", "name", human_name, repeats=True))
# The list of identifiers comes first. The others, withdrawn in version 2.7, link only if it has no record number.
IDENTIFIER_FIELDS = {"PID": (3, 2, 4), "MRG": (1, 4, 2)}


@dataclass(slots=True)
class Identity:
    numbers: tuple[tuple[str, str], ...]
    """The system and value of each identifier that may link records, best first. A PID may have none."""
    default_id: str
    patch: Patch

    @property
    def birth_date(self) -> str | None:
        return self.patch.get("birthDate")

    @property
    def resource(self) -> Json:
        """The Patient as this segment alone describes it."""
        return {"resourceType": "Patient", "id": self.default_id, **_updated({}, self.patch)}


def identify(segment: Segment, context: Context) -> Identity:
    """Who a PID or MRG is about."""
    identifiers: list[Json] = []
    numbers: tuple[tuple[str, str], ...] = ()
    # Only peeked at: a social security number is not copied to the chart.
    social_security = "".join(segment.fields[19:20])
    for number in IDENTIFIER_FIELDS[segment.name]:
        if raw := segment.field(number):
            found = patient_numbers(raw, social_security, context)
            identifiers += [each.identifier for each in found]
            numbers = numbers or linking(found)
    if not (numbers or (identifiers and segment.name == "PID")):
        raise MessageError(
            segment.where(IDENTIFIER_FIELDS[segment.name][0]),
            "no patient record number",
            "send a medical record number",
            code=REQUIRED_FIELD_MISSING,
        )
    table = PID_TO_PATIENT if segment.name == "PID" else MRG_TO_PATIENT
    key = numbers[0] if numbers else (context.sender, *segment.fields)
    return Identity(numbers, resource_id(*key), {"identifier": identifiers, **table.read(segment, context)})


def patient_change(identity: Identity, id: str, group: PatientGroup, as_of: str | None, context: Context) -> Change:
    """Only registration speaks for demographics. Other messages, given no `as_of`, fill gaps."""
    patch = identity.patch | PD1_TO_PATIENT.read(group.first("PD1"), context)
    if next_of_kin := group.all("NK1"):
        contacts = [NK1_TO_CONTACT.read(nk1, context) for nk1 in next_of_kin]
        if any(contacts):
            patch["contact"] = [*filter(None, map(_contact, contacts))] or None
    return Change("Patient", id, as_of or "", patch, {}, _with_gaps_filled if as_of is None else _updated)


def _contact(patch: Patch) -> Json | None:
    contact = patched({}, patch)
    if work := contact.pop("workTelecom", None):
        contact["telecom"] = contact.get("telecom", []) + work
    if role := contact.pop("role", None):
        contact["relationship"] = [*contact.get("relationship", ()), role]
    if odd := contact.get("extension"):
        # Element ids must be unique in the whole Patient, and a contact is always replaced whole.
        contact["extension"] = [{"url": each["url"], "valueString": each["valueString"]} for each in odd]
    # FHIR requires some way to tell who the contact is.
    return None if contact.keys().isdisjoint(("name", "telecom", "address", "organization")) else contact


def _updated(stored: Json, patch: Patch) -> Json:
    patient = patched(stored, patch)
    patient["identifier"] = _all_identifiers(stored, patch)
    if patch.get("deceasedDateTime", True) is None and "deceasedBoolean" not in patch:
        patient.pop("deceasedBoolean", None)
    if not patch.get("deceasedBoolean", True) and not patch.get("deceasedDateTime"):
        patient.pop("deceasedDateTime", None)
    if "deceasedDateTime" in patient:
        patient.pop("deceasedBoolean", None)
    return patient


def _with_gaps_filled(stored: Json, patch: Patch) -> Json:
    patient = filled(stored, _updated({}, patch))
    patient["identifier"] = _all_identifiers(stored, patch)
    if "deceasedBoolean" in patient and "deceasedDateTime" in patient:
        del patient["deceasedDateTime" if "deceasedBoolean" in stored else "deceasedBoolean"]
    return patient


def _all_identifiers(stored: Json, patch: Patch) -> list[Json]:
    """Identifiers accumulate, since each system sends only those that it knows."""
    known: dict[tuple[str | None, str | None], Json] = {}
    for each in (*stored.get("identifier", ()), *patch["identifier"]):
        known.setdefault((each.get("system"), each.get("value")), each)
    return list(known.values())
