"""One resource as lines of a page: its time, its name, its value, then whatever else it says."""

from base64 import b64decode
from collections.abc import Callable, Iterator
from email.message import Message

from fhir_mapping.exact_json import Json
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.pages.values import Resolve, Wording, time_text
from fhir_mapping.placement import LABEL_FIELDS, TIME_FIELDS, label_of, time_of
from fhir_mapping.wording import concept_text, person_name

_NEVER_SHOWN = {
    *("resourceType", "id", "meta", "text", "contained", "extension", "identifier", "language", "implicitRules"),
    *("subject", "patient", "encounter", "context", "category", "content", "presentedForm"),
}
_ALSO_OMITTED = {
    "Observation": {"issued", "component", "interpretation", "referenceRange", "basedOn"},
    "DiagnosticReport": {"issued"},
    "MedicationRequest": {"medicationReference"},
    "Provenance": {"target"},
    "Claim": {"item", "supportingInfo", "diagnosis", "procedure"},
    "ExplanationOfBenefit": {"item", "diagnosis", "careTeam", "claim"},
}
# What nearly every resource says is noise; anything else in these fields is shown.
_GOES_WITHOUT_SAYING = {"status": "final", "intent": "order", "verificationStatus": "confirmed"}
_MALFORMED = (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError)


def resource_line(resource: Json, citation: Citation, resolve: Resolve) -> Line:
    def whole(resource: Json, words: Wording) -> str:
        return "; ".join([_headline(resource, words), *words.fields(resource, _omitted(resource))])

    return Line(_worded(whole, resource, resolve), (citation,))


def headline(resource: Json, resolve: Resolve) -> str:
    """The short form of a resource's line, for manifests and summaries."""
    return _worded(_headline, resource, resolve)


def observed_text(observation: Json, resolve: Resolve) -> str:
    return _worded(result_text, observation, resolve)


def _worded(word: Callable[[Json, Wording], str], resource: Json, resolve: Resolve) -> str:
    """One malformed resource must not cost the page that it is on."""
    try:
        return word(resource, Wording(resource, resolve))
    except _MALFORMED:
        return f"This {resource['resourceType']} is not valid FHIR; `chartgate export` gives it as it was sent"


def resource_name(resource: Json, words: Wording) -> str:
    if resource["resourceType"] in ("Patient", "RelatedPerson"):
        return person_name(resource) or "Unnamed"
    return words.value(resource.get("medicationReference")) or label_of(resource) or str(resource["resourceType"])


def result_text(result: Json, words: Wording) -> str:
    """The value of an Observation or of a component, with its flag and range."""
    parts = [words.value(value) for field, value in result.items() if field.startswith("value")]
    if components := result.get("component"):
        parts.append(", ".join(f"{concept_text(c.get('code'))} {result_text(c, words)}" for c in components))
    text = "; ".join(filter(None, parts)) or "no value"
    if flag := concept_text(result.get("interpretation")):
        text += f" ({flag})"
    if ranges := result.get("referenceRange"):
        text += ", reference " + " or ".join(str(span.get("text") or words.value(span)) for span in ranges)
    return text


def attachment_lines(resource: Json, citation: Citation) -> Iterator[Line]:
    """The decoded text of a note or report."""
    try:
        contents = [content.get("attachment", {}) for content in resource.get("content", ())]
        for attachment in [*contents, *resource.get("presentedForm", ())]:
            yield from (Line(row, style="quote") for row in _attachment_text(attachment).splitlines() if row.strip())
    except (*_MALFORMED, LookupError):
        yield Line("An attachment cannot be decoded.", (citation,))


def _attachment_text(attachment: Json) -> str:
    header = Message()
    header["Content-Type"] = attachment.get("contentType", "application/octet-stream")
    if "data" not in attachment:
        return f"Attachment of type {header.get_content_type()}, which is kept by the source."
    data = b64decode(attachment["data"])
    if header.get_content_maintype() != "text":
        return f"Attachment of type {header.get_content_type()}, {len(data):,} bytes."
    return data.decode(header.get_content_charset("utf-8"), errors="replace")


def _headline(resource: Json, words: Wording) -> str:
    text = resource_name(resource, words)
    if resource["resourceType"] == "Observation":
        text += f": {result_text(resource, words)}"
    time = time_text(time_of(resource))
    return f"{time} · {text}" if time else text


def _omitted(resource: Json) -> set[str]:
    omitted = _NEVER_SHOWN | _ALSO_OMITTED.get(resource["resourceType"], set())
    omitted.update([field for field in LABEL_FIELDS if field in resource][:1])
    omitted.update(field for field in TIME_FIELDS if resource.get(field) == time_of(resource))
    omitted.update(f for f, usual in _GOES_WITHOUT_SAYING.items() if concept_text(resource.get(f)).lower() == usual)
    if resource["resourceType"] == "Observation":
        omitted.update(field for field in resource if field.startswith("value"))
    return omitted
