"""The TXA of an MDM, with its text and files, to DocumentReference."""

from contextlib import suppress
from itertools import groupby

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.changes import Patch, patched_if_stored
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.attachments import encapsulated, text_attachment
from fhir_mapping.v2.datatypes.codes import TERMINOLOGY, concept, from_table, standard, test_code
from fhir_mapping.v2.datatypes.identifiers import entity_id
from fhir_mapping.v2.datatypes.observed_values import TEXT_TYPES
from fhir_mapping.v2.datatypes.people import practitioner
from fhir_mapping.v2.datatypes.text import components, prose, text
from fhir_mapping.v2.datatypes.times import date_time, instant
from fhir_mapping.v2.problems import SEGMENT_SEQUENCE_ERROR, MessageError, OddValue
from fhir_mapping.v2.resources.results import FILE_TYPES, attachments_in
from fhir_mapping.v2.rules import Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.wire.reader import Segment

# HL7 tables 0270, 0271 and 0273. An available document keeps its status, so that no resend revives a replaced one.
DOCUMENT_TYPES = {
    "AR": "Autopsy report",
    "CD": "Cardiodiagnostics",
    "CN": "Consultation",
    "DI": "Diagnostic imaging",
    "DS": "Discharge summary",
    "ED": "Emergency department report",
    "HP": "History and physical examination",
    "OP": "Operative report",
    "PC": "Psychiatric consultation",
    "PH": "Psychiatric history and physical examination",
    "PN": "Procedure note",
    "PR": "Progress note",
    "SP": "Surgical pathology",
    "TS": "Transfer summary",
}
COMPLETION_STATUSES = {"AU": "final", "LA": "final", **dict.fromkeys(("DI", "DO", "IN", "IP", "PA"), "preliminary")}
AVAILABILITIES = {"OB": "superseded", "CA": "entered-in-error", "AV": None, "UN": None}
RELATION_TO_PARENT = {"T05": "appends", "T06": "appends", "T09": "replaces", "T10": "replaces"}
CANCEL_EVENT = "T11"
_BASE64_PDF_START = "^JVBERi0"


def _document_type(raw: str, context: Context) -> Json | None:
    if raw in DOCUMENT_TYPES:
        return {"coding": [{"system": TERMINOLOGY + "v2-0270", "code": raw}], "text": DOCUMENT_TYPES[raw]}
    return concept(raw, context)


def _confidentiality(raw: str, context: Context) -> Json | None:
    code = from_table({"V": "V", "R": "R", "U": "N"})(raw, context)
    return standard("v3-Confidentiality", code) if code else None


def _document_number(raw: str, context: Context) -> Json | None:
    """Some EHRs leave the first components empty and put the number in the third."""
    return entity_id()(raw.lstrip("^"), context)


TXA_TO_DOCUMENT = Table(
    Rule("TXA-2", "type", _document_type),
    Rule("TXA-4", "context.period.start", date_time),
    Rule("TXA-4", "date", instant),
    Rule("TXA-5", "author[]", practitioner),
    Rule("TXA-6", "date", instant),
    Rule("TXA-9", "author[]", practitioner),
    Rule("TXA-10", "authenticator", practitioner),
    Rule("TXA-12", "masterIdentifier", _document_number),
    Rule("TXA-16", "identifier.0.value", text),
    Rule("TXA-17", "docStatus", from_table(COMPLETION_STATUSES)),
    Rule("TXA-18", "securityLabel.0", _confidentiality),
    Rule("TXA-19", "status", from_table(AVAILABILITIES)),
    Rule("TXA-22", "authenticator", practitioner),
    Rule("TXA-25", "description", text),
)


def map_document(scope: Scope) -> None:
    txa = scope.group.first("TXA")
    if txa is None:
        raise MessageError("TXA", "the message has no TXA segment", code=SEGMENT_SEQUENCE_ERROR)
    patch = TXA_TO_DOCUMENT.read(txa, scope.context) | _content(scope, txa)
    if scope.event == CANCEL_EVENT:
        patch["status"] = "entered-in-error"
    if encounter := scope.links().get("encounter"):
        patch["context.encounter.0"] = encounter
    key = _key(txa.field(12)) or txa.value(16) or scope.message_key
    relation = RELATION_TO_PARENT.get(scope.event)
    parent = _key(txa.field(13))
    if relation == "appends" and parent in ("", key):
        # An addendum under its parent's own number must not overwrite it.
        key += f" addendum {scope.message_key}"
    if relation and parent and parent != key:
        patch["relatesTo.0"] = {
            "code": relation,
            "target": {"identifier": _document_number(txa.field(13), scope.context)},
        }
    defaults = {"status": "current", "subject": scope.subject(), "content": [{"attachment": {"title": "Not sent"}}]}
    scope.add("DocumentReference", scope.id_for("DocumentReference", key), txa, patch, defaults)
    if relation == "replaces" and parent and parent != key:
        parent_id = scope.id_for("DocumentReference", parent)
        scope.add("DocumentReference", parent_id, txa, {"status": "superseded"}, {}, patched_if_stored, as_of="")


def _key(raw: str) -> str:
    """Without the authority, which senders often give in TXA-12 and not in TXA-13."""
    return components(raw.lstrip("^"), 1)[0]


def _content(scope: Scope, txa: Segment) -> Patch:
    """The text as one attachment, then the files. Observations of other types are left to become Observations."""
    body = _take_body(scope, txa)
    written = [obx for obx in body if obx.value(2).upper() in TEXT_TYPES]
    lines = [line for obx in written for line in (prose(obx.field(5)), *scope.notes(obx))]
    files = [obx for obx in body if obx.value(2).upper() not in TEXT_TYPES]
    words = "\n".join([*lines, *scope.notes(txa, *files)]).strip("\n")
    attachments = [text_attachment(words)] if words.strip() else []
    for _, pieces in groupby(files, lambda obx: (obx.value(2), obx.field(3), obx.field(5).split("^", 4)[:4])):
        attachments += _files(list(pieces), scope.context)
    patch: Patch = {"content": [{"attachment": each} for each in attachments]} if attachments else {}
    if body and (code := test_code(body[0].field(3), scope.context)):
        patch["category.0"] = code
    return patch


def _take_body(scope: Scope, txa: Segment) -> list[Segment]:
    """Remove from their groups the OBX segments that are the document itself."""
    body = []
    for group in (scope.group, *scope.group.orders):
        observations, group.segments["OBX"] = group.all("OBX"), []
        for obx in observations:
            if obx.line > txa.line and obx.value(2).upper() in (*TEXT_TYPES, *FILE_TYPES):
                body.append(obx)
            else:
                group.add(obx)
    return sorted(body, key=lambda obx: obx.line)


def _files(pieces: list[Segment], context: Context) -> list[Json]:
    """Senders with a limit on field length cut one PDF across several OBX segments."""
    raws = [obx.field(5) for obx in pieces]
    if _is_one_pdf(raws):
        with suppress(OddValue):
            return [encapsulated(raws)]
    return [attachment for obx in pieces for attachment in attachments_in(obx, context) or _as_text(obx)]


def _is_one_pdf(raws: list[str]) -> bool:
    first, *others = (_BASE64_PDF_START in raw for raw in raws)
    return first and bool(others) and not any(others)


def _as_text(obx: Segment) -> list[Json]:
    return [text_attachment(words)] if (words := prose(obx.field(5))) else []
