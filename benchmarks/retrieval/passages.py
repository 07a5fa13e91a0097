"""Each resource as a short readable text, for the baselines to search."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.retrieval.charts import Chart, Fact, Json

_HEADINGS = {
    "AllergyIntolerance": "Allergy",
    "CarePlan": "Care plan",
    "Condition": "Diagnosis, condition, problem",
    "DiagnosticReport": "Report",
    "DocumentReference": "Clinical note",
    "Encounter": "Visit, encounter",
    "Immunization": "Vaccine, immunization",
    "MedicationRequest": "Medication prescription",
    "Observation": "Result",
    "Patient": "Patient, date of birth",
}
_SETTINGS = {"AMB": "outpatient", "EMER": "emergency department", "HH": "home", "IMP": "inpatient hospital admission"}
# Synthea repeats each note as a report with this code.
_REPEATED_NOTE = "34117-2"


@dataclass(frozen=True)
class Passage:
    """`topic` says what the resource is. `text` adds its date and its values."""

    fact: Fact
    topic: str
    text: str


def passages(chart: Chart) -> list[Passage]:
    """Newest first, so that a stable sort by score puts the latest of equal matches on top."""
    facts = (fact for fact in chart.facts if not (fact.type == "DiagnosticReport" and _REPEATED_NOTE in fact.codes))
    return [_passage(fact) for fact in sorted(facts, key=lambda fact: fact.start or chart.asked_at, reverse=True)]


def _passage(fact: Fact) -> Passage:
    status = "" if fact.status in ("final", "finished", "current", "superseded") else fact.status
    topic = f"{_HEADINGS.get(fact.type, fact.type)}: {_name(fact)} {status}".strip()
    day = f"{fact.start:%Y-%m-%d, %B %Y}" if fact.start else ""
    return Passage(fact, topic, " ".join(filter(None, [topic, day, *_values(fact.resource), fact.note])))


def _name(fact: Fact) -> str:
    setting, _, name = fact.name.partition(" ")
    return f"{_SETTINGS.get(setting, setting)}, {name}" if fact.type == "Encounter" else fact.name


def _values(resource: Json) -> Iterator[str]:
    if quantity := resource.get("valueQuantity"):
        yield f"{quantity['value']} {quantity.get('unit', '')}"
    yield resource.get("valueCodeableConcept", {}).get("text") or resource.get("birthDate", "")
    for reason in resource.get("reasonCode", ()):
        yield reason["coding"][0]["display"]
    for component in resource.get("component", ()):
        yield component["code"].get("text", "")
        yield from _values(component)
