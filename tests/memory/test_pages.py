from datetime import UTC, datetime
from functools import partial

import pytest

from fhir_mapping.pages.model import Line
from gateway.access.policy import GATEWAY
from gateway.memory.lookups import results_by_code
from gateway.memory.tree import read_path
from gateway.store.directory import find_chart
from gateway.store.pages import append_page
from skills.contract import Writing
from tests.memory.records import CHART, attachment, loinc, not_pulled, note, order, problem, quantity, resource
from tests.samples import OPERATOR, load, oru, patient, potassium, receive, text

POTASSIUM = "/patients/ada/labs/potassium-2823-3.md"
RANGE = {"low": quantity("3.5", "mmol/L"), "high": quantity("5.1", "mmol/L")}


def only_note(store):
    (entry,) = read_path(store, OPERATOR, "/patients/ada/notes/2024").entries
    return text(store, f"/patients/ada/notes/2024/{entry.name}")


@pytest.mark.parametrize(
    ("value", "elements", "cells"),
    [
        ("5.1", {"referenceRange": [RANGE]}, "5.1 mmol/L | 3.5 to 5.1 mmol/L | normal"),
        ("5.2", {"referenceRange": [RANGE]}, "5.2 mmol/L | 3.5 to 5.1 mmol/L | above range"),
        ("3.4", {"referenceRange": [RANGE]}, "3.4 mmol/L | 3.5 to 5.1 mmol/L | below range"),
        ("9.0", {"referenceRange": [{"high": quantity("20", "mg/dL")}]}, "9.0 mmol/L | up to 20 mg/dL"),
        ("6.80", {"interpretation": [{"coding": [{"code": "HH"}]}]}, "6.80 mmol/L | critically high"),
        ("9.0", {}, "9.0 mmol/L"),
        ("9.0", {"interpretation": [{"text": "NA"}]}, "9.0 mmol/L"),
        ("4", {"referenceRange": [RANGE | {"type": {"coding": [{"code": "normal"}]}}]}, "4 mmol/L | 3.5 to 5.1 mmol/L"),
        ("6.0", {"status": "preliminary", "note": [{"text": "a | b"}]}, r"6.0 mmol/L | preliminary; note: a \| b"),
    ],
)
def test_a_result_is_judged_only_by_what_its_source_gave(store, value, elements, cells):
    load(store, patient(), potassium(value=value, **elements))
    assert f"| 2020-01-01 08:00 UTC | {cells} | `Observation/k1` |" in text(store, POTASSIUM)


def test_manifests_and_the_summary_say_what_matters(store):
    load(store, *CHART)
    assert "Abnormal: KAL 5.6 mmol/L (high)" in text(store, "/patients/ada")
    assert "latest 128/78 mm[Hg]. 3 readings, 2019-03-05 to 2025-11-20" in text(store, "/patients/ada/vitals")
    assert "Glucose in urine" in text(store, "/patients/ada/labs")
    summary = text(store, "/patients/ada/summary.md")
    assert all(each in summary for each in ("Penicillin V", "Essential hypertension", "lisinopril", "128/78"))
    assert not any(each in summary for each in ("losartan", "Fracture", "14 %", "(disorder)"))


def test_the_summary_stays_one_page_and_says_what_it_leaves_out(store):
    problems = [problem(f"c{number}", f"Problem {number} " + "long " * 60, "2020-01-01") for number in range(100)]
    orders = [order(f"m{number}", f"Drug {number}", "2020-01-01") for number in range(100)]
    load(store, patient(), *problems, *orders)
    page = read_path(store, OPERATOR, "/patients/ada/summary.md")
    assert not page.continued_in
    assert sum(line.text.endswith(("more in problems/", "more in medications/")) for line in page.lines) == 2


def test_several_patient_resources_make_one_banner(store, clock):
    load(store, patient(gender="female"))
    receive(store, oru(clock.now, "4.1"))
    lines = [line for line in read_path(store, OPERATOR, "/patients/ada/summary.md").lines if "Ada Quill" in line.text]
    assert [len(line.cites) for line in lines] == [2]


def test_what_a_source_withheld_is_said_until_it_is_given(store):
    load(store, patient(), not_pulled("Observation: forbidden"))
    assert all("Observation: forbidden" in text(store, f"/patients/ada/{path}") for path in ("", "summary.md"))
    load(store, not_pulled())
    assert not any("Not pulled" in text(store, f"/patients/ada/{path}") for path in ("", "summary.md"))


@pytest.mark.parametrize(
    ("gap", "unknown"), [("AllergyIntolerance, MedicationRequest: forbidden", 2), ("Anything new: it failed", 6)]
)
def test_the_summary_does_not_say_none_of_what_was_withheld(store, gap, unknown):
    load(store, patient(), not_pulled(gap))
    summary = text(store, "/patients/ada/summary.md")
    assert "## Allergies\n\n- Not known" in summary
    assert (summary.count("Not known"), summary.count("lists none")) == (unknown, 6 - unknown)


def test_an_earlier_version_can_be_read_but_not_mistaken(store):
    load(store, patient(), potassium(value="6.8"))
    load(store, potassium(value="4.0", status="corrected"))
    assert "6.8" not in text(store, POTASSIUM)
    assert "corrected; version 2" in text(store, POTASSIUM)
    assert "Replaced: 2020-01-01 08:00 UTC · Potassium: 6.8" in text(store, "/patients/ada/labs/earlier-versions.md")


def test_an_agents_page_shows_its_text_and_its_earlier_versions(store):
    load(store, patient())
    chart, line = find_chart(store, "ada"), Line("What is filed", style="row", cells=("Something else",))
    for title in ("First", "Second"):
        writing = Writing("alerts", title, (line,), key="k")
        store.write(partial(append_page, principal=GATEWAY, record=chart, writing=writing, cause=""))
    (entry,) = read_path(store, OPERATOR, "/patients/ada/alerts/earlier-versions").entries
    page = text(store, f"/patients/ada/alerts/earlier-versions/{entry.name}")
    assert page.startswith("# Replaced: First")
    assert page.endswith("- What is filed\n")


def test_a_tombstone_reads_as_deleted(store):
    load(store, patient(), resource("Condition", "c1", meta={"tag": [{"code": "deleted"}]}))
    assert "deleted at the source `Condition/c1`" in text(store, "/patients/ada/problems/retracted.md")


@pytest.mark.parametrize(("reported", "times"), [("Feels well.", 1), ("Feels well. Addendum.", 2)])
def test_a_note_repeated_as_a_report_shows_once(store, reported, times):
    report = resource("DiagnosticReport", "r", code=loinc("34117-2", "Note"), effectiveDateTime="2024-05-01T09:00:00Z")
    load(
        store,
        patient(),
        note("n", "Feels well.", status="superseded"),
        report | {"presentedForm": [attachment(reported)]},
    )
    page = only_note(store)
    assert page.count("Feels well.") == times
    assert all(each in page for each in ("`DocumentReference/n`", "`DiagnosticReport/r`"))


def test_a_note_kept_in_a_binary_shows_its_text(store):
    binary = {"resourceType": "Binary", "id": "b1", **attachment("<p>K &lt;3</p><p>Recheck</p>", "text/html")}
    load(
        store, patient(), binary, note("n", "", content=[{"attachment": {"url": "https://ehr.example/fhir/Binary/b1"}}])
    )
    assert "> K <3\n> Recheck" in only_note(store)


def test_an_encounter_page_holds_what_was_recorded_in_it(store):
    load(store, *CHART, potassium("k-stay", "3.1", encounter={"reference": "Encounter/stay-22"}))
    (entry,) = read_path(store, OPERATOR, "/patients/ada/encounters/by-year/2022").entries
    assert "Inpatient, for Pneumonia" in entry.description
    assert "3.1 mmol/L" in text(store, f"/patients/ada/encounters/by-year/2022/{entry.name}")


def test_an_unknown_type_gets_a_plain_page(store):
    load(store, patient(), resource("RiskAssessment", "r", prediction=[{"outcome": {"text": "Falls"}}]))
    assert "outcome: Falls `RiskAssessment/r`" in text(store, "/patients/ada/other/risk-assessment.md")


def test_results_by_code_and_date(store):
    load(store, *CHART)
    since, before = datetime(2019, 3, 5, 8, tzinfo=UTC), datetime(2025, 11, 20, 8, tzinfo=UTC)
    with store.read_chart(OPERATOR, find_chart(store, "ada"), "labs") as chart:
        assert [each.id for each in results_by_code(chart, ["4548-4"], limit=1)] == ["a1c-25"]
        found = results_by_code(chart, ["2160-0", "38483-4"], since=since, before=before)
        assert [each.id for each in found] == ["cr-22", "cr-19"]
