"""Who the patient is, from however many Patient resources the chart holds."""

from collections.abc import Iterator, Sequence

from fhir_mapping.exact_json import Json
from fhir_mapping.pages.model import Citation, Fact, Line, Measure
from fhir_mapping.pages.values import MALFORMED, Resolve, Wording, time_text
from fhir_mapping.wording import person_name

BORN, DIED = "Born", "Died"
AT_A_GLANCE = ("Name", BORN, DIED, "Sex", "Language")

_TITLES = {
    "birthDate": BORN,
    "gender": "Sex",
    "address": "Address",
    "telecom": "Phone and email",
    "maritalStatus": "Marital status",
    "identifier": "Identifiers",
    "contact": "Contacts",
    "generalPractitioner": "General practitioner",
    "managingOrganization": "Managing organization",
}
# Synthea's own bookkeeping.
_NOT_ABOUT_THE_PERSON = ("adjusted life years",)

HeldPatient = tuple[Json, Citation, Resolve]


def patient_lines(patients: Sequence[HeldPatient]) -> list[Line]:
    """Each fact once, citing all who state it. Where records disagree, each statement has its line."""
    stated: dict[str, dict[str, list[Citation]]] = {}
    for patient, citation, resolve in patients:
        for title, text in _statements(patient, resolve):
            stated.setdefault(title, {}).setdefault(text, []).append(citation)
    if patients and DIED not in stated:
        stated["Vital status"] = {"no death is recorded": [citation for _, citation, _ in patients]}
    return [
        Line(f"{title}: {text}", tuple(cites), fact=Fact(title, measures=(Measure("", text),)))
        for title, texts in stated.items()
        for text, cites in texts.items()
    ]


def _statements(patient: Json, resolve: Resolve) -> list[tuple[str, str]]:
    try:
        return [(title, text) for title, text in _worded(patient, Wording(patient, resolve)) if text]
    except MALFORMED:
        return [("Name", "this Patient is not valid FHIR; `chartgate export` gives it as it was sent")]


def _worded(patient: Json, words: Wording) -> Iterator[tuple[str, str]]:
    yield "Name", (name := person_name(patient) or "Unnamed")
    yield "Other names", ", ".join(other for other in map(words.value, patient.get("name", ())) if other != name)
    yield DIED, time_text(patient.get("deceasedDateTime", "date not given" if patient.get("deceasedBoolean") else ""))
    yield from ((title, words.value(patient.get(field))) for field, title in _TITLES.items())
    yield "Language", words.value([each.get("language") for each in patient.get("communication", ())])
    yield "Multiple birth", words.chosen(patient, "multipleBirth")
    for title, text in words.extensions(patient).items():
        if not title.endswith(_NOT_ABOUT_THE_PERSON):
            yield title.capitalize(), text
