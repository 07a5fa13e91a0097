"""An approved note as an HL7 v2.5.1 MDM^T02 or ORU^R01."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fhir_mapping.exact_json import Json
from fhir_mapping.notes import PROGRESS_NOTE, Approved, approved_text
from fhir_mapping.v2.wire.escapes import escape

MessageKind = Literal["MDM", "ORU"]

_TYPES = {"MDM": "MDM^T02^MDM_T02", "ORU": "ORU^R01^ORU_R01"}
_SEXES = {"female": "F", "male": "M", "other": "O"}
_NOTE_CODE = f"{PROGRESS_NOTE['code']}^{PROGRESS_NOTE['display']}^LN"


@dataclass(frozen=True)
class Addressee:
    kind: MessageKind
    application: str
    facility: str
    authority: str
    """PID-3.4 as the receiver writes it, subcomponents and all."""
    is_production: bool


def note_message(note: Approved, to: Addressee, patient: Json, now: datetime) -> bytes:
    """The control id is the note's, so that a receiver can recognise a repeat."""
    sent, approved = _time(now), _time(datetime.fromisoformat(note.approved_at))
    msh = {2: "^~\\&", 3: "CHARTGATE", 5: escape(to.application), 6: escape(to.facility), 7: sent}
    msh |= {9: _TYPES[to.kind], 10: note.id, 11: "P" if to.is_production else "T", 12: "2.5.1", 18: "UNICODE UTF-8"}
    document, approver = f"{note.id}^CHARTGATE", escape(note.approved_by)
    if to.kind == "MDM":
        txa = {1: "1", 2: "PR", 3: "TX", 6: approved, 12: document, 17: "AU", 19: "AV"}
        event, heading = [_segment("EVN", {2: sent})], _segment("TXA", txa | {22: f"^{approver}{'^' * 13}{approved}"})
    else:
        obr = {1: "1", 3: document, 4: _NOTE_CODE, 7: approved, 22: approved, 25: "F", 32: f"&{approver}"}
        event, heading = [], _segment("OBR", obr)
    text = [
        _segment("OBX", {1: str(line), 2: "TX", 3: _NOTE_CODE, 4: str(line), 5: escape(words), 11: "F"})
        for line, words in enumerate(approved_text(note).splitlines(), 1)
    ]
    # MSH counts its first separator as a field.
    header = _segment("MSH", {field - 1: value for field, value in msh.items()})
    pv1 = _segment("PV1", {1: "1", 2: "U", 19: escape(note.encounter)})
    return "\r".join([header, *event, _pid(to, note.patient, patient), pv1, heading, *text, ""]).encode()


def _pid(to: Addressee, number: str, patient: Json) -> str:
    name = (patient.get("name") or [{}])[0]
    authority = "&".join(map(escape, to.authority.split("&")))
    pid = {
        1: "1",
        3: f"{escape(number)}^^^{authority}^MR",
        5: "^".join(map(escape, [name.get("family", "Unknown"), *name.get("given", ())[:2]])),
        7: escape(patient.get("birthDate", "").replace("-", "")),
        8: _SEXES.get(patient.get("gender", ""), "U"),
    }
    return _segment("PID", pid)


def _segment(name: str, fields: dict[int, str]) -> str:
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))]).rstrip("|")


def _time(moment: datetime) -> str:
    return f"{moment:%Y%m%d%H%M%S%z}"
