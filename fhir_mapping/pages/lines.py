"""One resource as a line of a page: its time, its name, its value, then whatever else it says."""

from fhir_mapping.exact_json import Json
from fhir_mapping.pages.attachments import without_tags
from fhir_mapping.pages.model import Citation, Fact, Line
from fhir_mapping.pages.panels import series_name
from fhir_mapping.pages.results import flag_of, measures, range_text, value_text
from fhir_mapping.pages.values import MALFORMED, Resolve, Wording, span_text, time_text
from fhir_mapping.placement import LABEL_FIELDS, TIME_FIELDS, has_ended, is_deleted, label_of, time_of
from fhir_mapping.wording import LOINC, codes, concept_text, person_name, short_name, spaced

_NEVER_SHOWN = {
    *("resourceType", "id", "meta", "text", "contained", "extension", "identifier", "language", "implicitRules"),
    *("subject", "patient", "encounter", "context", "category", "content", "presentedForm", "medicationReference"),
}
_ALSO_OMITTED = {
    "Observation": {"issued", "component", "interpretation", "referenceRange", "basedOn", "dataAbsentReason"},
    "DiagnosticReport": {"issued", "result", "basedOn"},
    "CarePlan": {"careTeam"},
    "Device": {"udiCarrier", "deviceName"},
    "Encounter": {"class", "hospitalization"},
    "ImagingStudy": {"numberOfSeries", "numberOfInstances"},
    "Provenance": {"target"},
    "Claim": {"item", "supportingInfo", "diagnosis", "procedure"},
    "ExplanationOfBenefit": {"item", "diagnosis", "careTeam", "claim"},
}
# What nearly every resource says is noise; anything else in these fields is shown.
_GOES_WITHOUT_SAYING = {
    "status": {"final", "finished", "available", "current"},
    "intent": {"order"},
    "verificationStatus": {"confirmed"},
    "primarySource": {"true"},
    "type": {"allergy", "device"},
}
_DID_NOT_HAPPEN = {"not-done", "not-taken", "cancelled", "planned", "preparation", "draft", "noshow", "declined"}
_DATED_BY_DAY = {"Condition", "AllergyIntolerance", "Immunization", "MedicationRequest", "CarePlan", "CareTeam"}
_DOSE_FIELDS = ("dosageInstruction", "dosage")
_REASON_FIELDS = ("reasonCode", "reasonReference", "addresses")


def resource_line(resource: Json, citation: Citation, resolve: Resolve) -> Line:
    """One malformed resource must not cost the page that it is on."""
    try:
        if is_deleted(resource):
            return Line(f"This {citation.type} was deleted at the source", (citation,))
        line = _result_line if citation.type == "Observation" else _plain_line
        return line(resource, citation, Wording(resource, resolve))
    except MALFORMED:
        return Line(f"This {citation.type} is not valid FHIR; `chartgate export` gives it as it was sent", (citation,))


def resource_name(resource: Json, words: Wording) -> str:
    match kind := resource["resourceType"]:
        case "Patient" | "RelatedPerson":
            return person_name(resource) or "Unnamed"
        case "FamilyMemberHistory":
            return "Family history of " + words.value([each.get("code") for each in resource.get("condition", ())])
        case "Device" if not label_of(resource):
            return words.value([each.get("name") for each in resource.get("deviceName", ())]) or "Device"
        case "ImagingStudy" if not label_of(resource):
            parts = [each.get(part) for each in resource.get("series", ()) for part in ("modality", "bodySite")]
            return words.value(parts) or "Imaging study"
    named = label_of(resource) or words.value(resource.get("medicationReference"))
    return short_name(named) or spaced(kind).capitalize()


def _result_line(result: Json, citation: Citation, words: Wording) -> Line:
    loinc = next(iter(codes(result.get("code"), LOINC)), "")
    name = series_name(label_of(result), loinc, words.value(result.get("specimen")))
    fact = Fact(name, time_of(result), _end_of(result), measures=measures(result, words), flag=flag_of(result))
    time, value, span = (
        span_text(fact.time, fact.end),
        value_text(result, fact.measures, words),
        range_text(result, words),
    )
    notes = "; ".join(_details(result, citation, words))
    said = f"{name}: {value}" + (f" ({fact.flag})" if fact.flag else "") + (f", reference {span}" if span else "")
    return Line(
        _sentence(time, said, notes), (citation,), "row", (time or "undated", value, span, fact.flag, notes), fact
    )


def _plain_line(resource: Json, citation: Citation, words: Wording) -> Line:
    fact = Fact(
        *(resource_name(resource, words), time_of(resource), _end_of(resource), has_ended(resource)),
        reason=words.value([resource.get(field) for field in _REASON_FIELDS]),
        happened=resource.get("status") not in _DID_NOT_HAPPEN and not resource.get("doNotPerform"),
    )
    time = _days(fact) if citation.type in _DATED_BY_DAY else span_text(fact.time, fact.end)
    details = "; ".join([*_details(resource, citation, words), *_reported_results(resource, words)])
    return Line(_sentence(time, fact.name, details), (citation,), fact=fact)


def _sentence(time: str, said: str, details: str) -> str:
    return (f"{time} · " if time else "") + said + (f"; {details}" if details else "")


def _days(fact: Fact) -> str:
    return f"{fact.time[:10] or 'unknown'} to {fact.end[:10]}" if fact.end else fact.time[:10]


def _end_of(resource: Json) -> str:
    timing = resource.get(_time_field(resource))
    end = timing.get("end") if isinstance(timing, dict) else resource.get("abatementDateTime")
    return end if isinstance(end, str) else ""


def _time_field(resource: Json) -> str:
    return next(filter(resource.__contains__, TIME_FIELDS), "")


def _details(resource: Json, citation: Citation, words: Wording) -> list[str]:
    dose_first = {field: resource[field] for field in _DOSE_FIELDS if field in resource} | resource
    details = words.fields(dose_first, _omitted(resource, words))
    details += words.fields(resource.get("hospitalization", {}))
    extensions = words.extensions(resource).items()
    details += [f"{name}: {text}" for name, text in extensions if text != time_text(time_of(resource))]
    if "text" in resource and resource["text"].get("status") == "additional":
        details.append(without_tags(resource["text"].get("div", "")))
    return [*details, f"version {citation.version}"] if citation.version > 1 else details


def _reported_results(report: Json, words: Wording) -> list[str]:
    """A report's results have pages of their own, but one that it contains has no other."""
    references = report.get("result", ()) if report["resourceType"] == "DiagnosticReport" else ()
    contained = (words.target(each["reference"]) for each in references if each.get("reference", "").startswith("#"))
    inside = [_result_line(each, Citation("", "", "", 0), words).text for each in contained if each]
    named = (short_name(each["display"]) for each in references if "display" in each)
    return inside or (["results: " + (", ".join(named) or str(len(references)))] if references else [])


def _omitted(resource: Json, words: Wording) -> set[str]:
    kind, day = resource["resourceType"], time_of(resource)[:10]
    omitted = _NEVER_SHOWN.union(_ALSO_OMITTED.get(kind, ()), [_time_field(resource)])
    omitted.update([field for field in LABEL_FIELDS if field in resource and field != "suppliedItem"][:1])
    omitted.update(field for field in ("recordedDate", "recorded") if str(resource.get(field))[:10] == day)
    usual = resource.keys() & _GOES_WITHOUT_SAYING.keys()
    omitted.update(field for field in usual if concept_text(resource[field]).lower() in _GOES_WITHOUT_SAYING[field])
    if "abatementDateTime" in resource and resource["abatementDateTime"] == _end_of(resource):
        omitted.add("abatementDateTime")
    if kind == "Observation":
        omitted.update(field for field in resource if field.startswith("value"))
    elif kind in ("Procedure", "Immunization") and resource.get("status") == "completed":
        omitted.add("status")
    elif kind == "Encounter" and _places(resource, words) == words.value(resource.get("serviceProvider")):
        omitted.add("location")
    elif kind == "AllergyIntolerance":
        omitted.remove("category")
    return omitted


def _places(encounter: Json, words: Wording) -> str:
    return words.value([stay.get("location") for stay in encounter.get("location", ())])
