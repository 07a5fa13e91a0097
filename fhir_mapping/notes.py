"""What a clinician has approved, as the EHR receives it: a note, a flag or a task."""

from base64 import b64encode
from dataclasses import dataclass

from msgspec import Struct

from fhir_mapping.exact_json import Json
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.pages.values import time_text
from fhir_mapping.wording import LOINC, one_line

OUR_SYSTEM = "urn:chartgate:page"
PROGRESS_NOTE = {"system": LOINC, "code": "11506-3", "display": "Progress note"}
_CLINICAL_NOTE = {
    "system": "http://hl7.org/fhir/us/core/CodeSystem/us-core-documentreference-category",
    "code": "clinical-note",
}
_TASK_PRIORITIES = {"emergency": "stat", "urgent": "urgent", "routine": "routine"}


class NoteRules(Struct, frozen=True, forbid_unknown_fields=True):
    """How one kind of EHR wants a note. Where it has drafts, the note is left for signing there."""

    content_type: str = "text/plain;charset=utf-8"
    status: str = "preliminary"
    amendment_status: str = "preliminary"
    needs_encounter: bool = False


@dataclass(frozen=True)
class Approved:
    id: str
    title: str
    lines: tuple[Line, ...]
    priority: str
    agent: str | None
    """The agent that drafted it, unless a person did."""
    approved_by: str
    approved_at: str
    patient: str
    """The target EHR's own id for the patient, and below for the encounter."""
    encounter: str = ""
    is_amendment: bool = False

    @property
    def mark(self) -> str:
        """Stands in the text, because Epic and Oracle drop a client's identifier."""
        return f"Chartgate reference: {self.id}"


def plain_lines(title: str, lines: tuple[Line, ...]) -> list[str]:
    """Plain text, which is all that Epic takes. Citations are numbered in the order of `numbered_citations`."""
    numbers = numbered_citations(lines)
    rows = [one_line(title), ""]
    for line in lines:
        text = one_line(line.text) + "".join(f" [{numbers[cite]}]" for cite in line.cites)
        rows += ["", text.upper()] if line.style == "heading" else [f"- {text}" if line.style == "item" else text]
    return rows


def numbered_citations(lines: tuple[Line, ...]) -> dict[Citation, int]:
    cited = dict.fromkeys(citation for line in lines for citation in line.cites)
    return {citation: number for number, citation in enumerate(cited, 1)}


def approved_text(item: Approved) -> str:
    cited = numbered_citations(item.lines).items()
    sources = [f"[{number}] {cite.reference} in {cite.source}, version {cite.version}" for cite, number in cited]
    drafting = f"Drafted by an automated agent ({item.agent}). " if item.agent else ""
    provenance = f"{drafting}Approved by {one_line(item.approved_by)} on {time_text(item.approved_at)}."
    body = [*plain_lines(item.title, item.lines), *(["", "SOURCES", *sources] if sources else [])]
    return "\n".join([*body, "", provenance, item.mark, ""])


def document_reference(note: Approved, rules: NoteRules) -> Json:
    attachment = {"contentType": rules.content_type, "data": b64encode(approved_text(note).encode()).decode()}
    context: Json = {"period": {"end": _instant(note)}}
    if note.encounter:
        context["encounter"] = [{"reference": f"Encounter/{note.encounter}"}]
    return _ours("DocumentReference", note) | {
        "status": "current",
        "docStatus": rules.amendment_status if note.is_amendment else rules.status,
        "type": {"coding": [PROGRESS_NOTE]},
        "category": [{"coding": [_CLINICAL_NOTE]}],
        "subject": {"reference": f"Patient/{note.patient}"},
        "date": _instant(note),
        "description": one_line(note.title),
        "content": [{"attachment": attachment | {"title": one_line(note.title)}}],
        "context": context,
    }


def flag(alert: Approved) -> Json:
    clinical = {"system": "http://terminology.hl7.org/CodeSystem/flag-category", "code": "clinical"}
    return _ours("Flag", alert) | {
        "status": "active",
        "category": [{"coding": [clinical]}],
        "code": {"text": one_line(alert.title)},
        "subject": {"reference": f"Patient/{alert.patient}"},
        "period": {"start": _instant(alert)},
        "author": {"display": f"{one_line(alert.approved_by)}, from a Chartgate alert"},
    }


def task(proposal: Approved) -> Json:
    """A request for a person to act. It is never the order itself."""
    return _ours("Task", proposal) | {
        "status": "requested",
        "intent": "proposal",
        "priority": _TASK_PRIORITIES[proposal.priority],
        "code": {"text": one_line(proposal.title)},
        "description": approved_text(proposal),
        "for": {"reference": f"Patient/{proposal.patient}"},
        "authoredOn": _instant(proposal),
        "requester": {"display": one_line(proposal.approved_by)},
    }


def _ours(resource_type: str, item: Approved) -> Json:
    return {"resourceType": resource_type, "identifier": [{"system": OUR_SYSTEM, "value": item.id}]}


def _instant(item: Approved) -> str:
    return f"{item.approved_at[:19]}Z"
