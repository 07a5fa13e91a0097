"""An approved note as the EHR receives it."""

from base64 import b64decode, b64encode
from dataclasses import dataclass

from fhir_mapping.exact_json import Json
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.pages.values import time_text
from fhir_mapping.wording import LOINC, one_line

NOTE_SYSTEM = "urn:chartgate:note"
PROGRESS_NOTE = {"system": LOINC, "code": "11506-3", "display": "Progress note"}
_CLINICAL_NOTE = {
    "system": "http://hl7.org/fhir/us/core/CodeSystem/us-core-documentreference-category",
    "code": "clinical-note",
}


@dataclass(frozen=True)
class ApprovedNote:
    id: str
    title: str
    lines: tuple[Line, ...]
    drafted_by: str
    approved_by: str
    approved_at: str

    @property
    def mark(self) -> str:
        """Stands in the text, because Epic and Oracle drop a client's identifier."""
        return f"Chartgate note {self.id}"


def plain_lines(title: str, lines: tuple[Line, ...]) -> list[str]:
    """Plain text, which is all that Epic takes. Citations are numbered in the order of `_sources`."""
    numbers = _sources(lines)
    rows = [one_line(title), ""]
    for line in lines:
        text = one_line(line.text) + "".join(f" [{numbers[cite]}]" for cite in line.cites)
        rows += ["", text.upper()] if line.style == "heading" else [f"- {text}" if line.style == "item" else text]
    return rows


def note_text(note: ApprovedNote) -> str:
    sources = [
        f"[{n}] {cite.reference} in {cite.source}, version {cite.version}" for cite, n in _sources(note.lines).items()
    ]
    approval = f"Approved by {one_line(note.approved_by)} on {time_text(note.approved_at)}."
    provenance = f"Drafted by an automated agent ({note.drafted_by}). {approval}"
    return "\n".join([*plain_lines(note.title, note.lines), "", "SOURCES", *sources, "", provenance, note.mark, ""])


def _sources(lines: tuple[Line, ...]) -> dict[Citation, int]:
    cited = dict.fromkeys(citation for line in lines for citation in line.cites)
    return {citation: number for number, citation in enumerate(cited, 1)}


def document_reference(note: ApprovedNote, patient_id: str) -> Json:
    attachment = {
        "contentType": "text/plain;charset=utf-8",
        "data": b64encode(note_text(note).encode()).decode(),
        "title": one_line(note.title),
    }
    return {
        "resourceType": "DocumentReference",
        "identifier": [{"system": NOTE_SYSTEM, "value": note.id}],
        "status": "current",
        "docStatus": "final",
        "type": {"coding": [PROGRESS_NOTE]},
        "category": [{"coding": [_CLINICAL_NOTE]}],
        "subject": {"reference": f"Patient/{patient_id}"},
        "date": note.approved_at,
        "authenticator": {"display": one_line(note.approved_by)},
        "description": one_line(note.title),
        "content": [{"attachment": attachment}],
    }


def is_copy_of(note: ApprovedNote, document: Json) -> bool:
    if any((i.get("system"), i.get("value")) == (NOTE_SYSTEM, note.id) for i in document.get("identifier", ())):
        return True
    texts = (b64decode(content.get("attachment", {}).get("data", "")) for content in document.get("content", ()))
    return any(note.mark.encode() in text for text in texts)
