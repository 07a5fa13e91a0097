"""Whether one statement of a result or an order follows another, or is about something else."""

from fhir_mapping.exact_json import Json
from fhir_mapping.times import dates_conflict, sortable
from fhir_mapping.v2.changes import Change, Patch, patched
from fhir_mapping.wording import codes, concept_text

RESULT_TYPES = ("Observation", "DiagnosticReport")
PROVISIONAL = ("registered", "partial", "preliminary")
SETTLED = ("final", "amended", "corrected")
_AS_FIRST_SENT = ("final", "unknown")


def distinguishing_mark(resource: Json) -> str:
    """What tells apart things under one order number: a result's collection time, or what was ordered."""
    if resource["resourceType"] in RESULT_TYPES:
        return sortable(resource.get("effectiveDateTime", ""))
    ordered = resource.get("medicationCodeableConcept") or resource.get("code")
    return next(iter(codes(ordered)), "") or concept_text(ordered)


def is_another(stored: Json, sent: Json) -> bool:
    """For two with different marks. A correction may change the time, and a pharmacy may change the drug's code."""
    if stored["resourceType"] not in RESULT_TYPES:
        return len({_filler_number(stored), _filler_number(sent)} - {""}) > 1
    times = stored.get("effectiveDateTime", ""), sent.get("effectiveDateTime", "")
    if (
        not dates_conflict(*times)
        or stored["status"] in PROVISIONAL
        or sent["status"] not in (*_AS_FIRST_SENT, *PROVISIONAL)
    ):
        return False
    is_earlier_stage = sent["status"] in PROVISIONAL or stored["status"] not in _AS_FIRST_SENT
    return not (is_earlier_stage and sortable(sent.get("issued", "")) < sortable(stored.get("issued", "")))


def cancels_report(change: Change) -> bool:
    return change.type == "DiagnosticReport" and change.patch.get("status") == "cancelled"


def cancelled_results(cancellation: Change, report: Json) -> list[Change]:
    """A cancellation of each result that the stored report has and the message leaves out."""
    left_out = (each["reference"] for each in report.get("result", ()) if each not in cancellation.patch["result"])
    ids = (reference.removeprefix("Observation/") for reference in left_out)
    return [Change("Observation", id, cancellation.as_of, {"status": "cancelled"}, {}, _unless_retracted) for id in ids]


def _unless_retracted(stored: Json, patch: Patch) -> Json | None:
    return patched(stored, patch) if stored and stored["status"] != "entered-in-error" else None


def _filler_number(order: Json) -> str:
    return next((each["value"] for each in order.get("identifier", ()) if "FILL" in codes(each.get("type"))), "")
