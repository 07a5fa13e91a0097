import re
from decimal import Decimal
from html import unescape

import pytest

from tests.samples import SYNTHEA, import_paths, load, patient, potassium

RANGE = [{"low": {"value": Decimal("3.5"), "unit": "mmol/L"}, "high": {"value": Decimal("5.1"), "unit": "mmol/L"}}]


@pytest.fixture
def clinician(hospital):
    return hospital.person("clinician")


def result(code, value, unit, id="r", at="2020-01-01T08:00:00Z", **elements):
    coding = {"coding": [{"system": "http://loinc.org", "code": code, "display": "Test"}]}
    return potassium(id, at=at, code=coding, valueQuantity={"value": Decimal(value), "unit": unit}, **elements)


def order(id, day, drug, dose, status="stopped"):
    facts = {"authoredOn": day, "medicationCodeableConcept": {"text": drug}, "dosageInstruction": [{"text": dose}]}
    return {
        "resourceType": "MedicationRequest",
        "id": id,
        "status": status,
        "subject": {"reference": "Patient/ada"},
        **facts,
    }


def bands(trend):
    return [(band["kind"], band["low"], band["high"]) for band in trend["bands"]]


def test_patients_are_found_by_name_number_or_birth_date(database, hospital, clinician):
    load(hospital.store, patient(), patient("bea", "1002", "Östberg", "1961-01-01"), patient("cy", "1003", "100%"))

    def found(words):
        return [each["name"] for each in clinician.get("/api/patients", params={"search": words}).json()["items"]]

    assert found("quill, ada") == found("1001") == ["Ada Quill"]
    assert found("östberg") == found("ada 1961-01-01") == ["Ada Östberg"]
    assert (found("%"), found("_"), len(found(""))) == (["Ada 100%"], [], 3)


def test_a_trend_has_the_sources_range_and_tells_changes_of_medication_from_renewals(database, hospital, clinician):
    results = potassium("k1", "4.1", "2020-01-01"), potassium("k2", "6.8", "2020-12-01", referenceRange=RANGE)
    orders = [
        order("1", "2019-01-01", "Ramipril", "5 mg"),
        order("2", "2020-02-01", "Ramipril", "5 mg"),
        order("3", "2020-03-01", "Ramipril", "10 mg", "active"),
        order("4", "2020-04-01", "Spironolactone", "25 mg"),
        order("5", "2020-05-01", "Spironolactone", "25 mg"),
        order("6", "2020-06-01", "Amiloride", "5 mg", "cancelled"),
    ]
    load(hospital.store, patient(), *results, *orders, potassium("void", "9.9", status="entered-in-error"))
    trend = clinician.get("/api/patients/ada/trends/2823-3").json()
    assert [each["numbers"] for each in trend["results"]] == [[4.1], [6.8]]
    assert bands(trend) == [("reference", 3.5, 5.1), ("critical", 3.0, 6.1)]
    assert [(each["at"][:7], each["drug"], each["kind"]) for each in trend["medication_changes"]] == [
        ("2020-03", "Ramipril", "dose changed"),
        ("2020-04", "Spironolactone", "started"),
        ("2020-05", "Spironolactone", "last ordered"),
    ]
    assert len(clinician.get("/api/patients/ada/trends/2823-3?days=7").json()["results"]) == 1


@pytest.mark.parametrize(
    ("born", "code", "unit", "expected"),
    [
        ("1950", "2345-7", "mmol/L", [("critical", 3.05, 24.98)]),
        ("1950", "2345-7", "furlongs", []),
        ("2015", "2823-3", "mmol/L", [("critical", 2.8, 6.4)]),
        ("1950", "8867-4", "/min", [("reference", 51, 90)]),
        ("2015", "8867-4", "/min", []),
        ("1950", "8310-5", "[degF]", [("reference", 96.98, 100.4)]),
        ("1950", "8480-6", "mm[Hg]", []),
    ],
)
def test_a_band_of_ours_fits_the_unit_and_the_age_or_is_not_drawn(hospital, clinician, born, code, unit, expected):
    load(hospital.store, patient(born=born), result(code, "5", unit))
    assert bands(clinician.get(f"/api/patients/ada/trends/{code}").json()) == expected


def test_awkward_results_are_listed_and_never_plotted_as_what_they_are_not(hospital, clinician):
    awkward = [
        result("2823-3", "4", "mmol/L", "latest", "9999-12-31T23:00:00Z", referenceRange=[{"text": "see note"}]),
        result("2823-3", "160", "mg/L", "other-unit"),
        result("2823-3", "1e400", "mmol/L", "vast"),
        result("2823-3", "-2", "mmol/L", "ancient", "0001-01-01T05:00:00Z"),
        result("2823-3", "4", "mmol/L", "malformed", referenceRange="wide"),
    ]
    load(hospital.store, patient(), *awkward)
    results = clinician.get("/api/patients/ada/trends/2823-3").json()["results"]
    plotted = {each["citation"]["id"] for each in results if each["numbers"]}
    assert (len(results), plotted) == (5, {"latest", "ancient"})
    for page in ("", "/trends", "/trends?days=7"):
        assert clinician.get(f"/patients/ada{page}").status_code == 200


def test_a_citation_shows_the_version_that_was_cited(hospital, clinician):
    load(hospital.store, patient(), potassium(value="6.80"))
    load(hospital.store, potassium(value="4.8", status="corrected"))
    url = "/patients/ada/resources/Observation/k1"
    assert '"value":6.80' in clinician.get(f"/api{url}?version=1").text
    assert "not the current one" in clinician.get(f"{url}?version=1&source=files").text
    assert clinician.get(f"/api{url}").json()["citation"]["version"] == 2
    assert clinician.get(f"/api{url}?version=3").status_code == 404


def test_every_link_in_a_synthea_chart_leads_to_a_page(hospital, clinician):
    import_paths(hospital.store, SYNTHEA / "young-adult.json.gz")
    waiting, seen, kinds = ["/patients"], set(), set()
    while waiting:
        answer = clinician.get(waiting.pop(), follow_redirects=True)
        assert answer.status_code == 200, answer.url
        for link in set(map(unescape, re.findall(r'href="(/patients/[^"]+)"', answer.text))) - seen:
            seen.add(link)
            # One resource of each type, and one period of each trend, stand for the rest.
            kind = re.sub(r"(/resources/\w+)/.*|test=[^&]+&(?=days)", r"\1", link)
            waiting += [link] * (kind not in kinds)
            kinds.add(kind)
    assert len(kinds) > 80


def test_a_patient_reports_a_symptom_and_asks_about_it(ward):
    ada = ward.person("patient", record=ward.ada)
    for text, status in (("Dizzy on standing", 303), ("?", 400)):
        form = {"csrf": ada.csrf, "text": text, "severity": ""}
        assert ada.post(f"/patients/{ward.ada}/symptoms", data=form).status_code == status
    answer = ada.post("/api/patients/ada/questions", json={"question": "What symptoms were reported?"}).json()
    assert "Dizzy on standing" in answer["answer"]


@pytest.mark.parametrize(
    ("code", "quantity", "is_critical"),
    [
        ("718-7", {"value": 6, "unit": "g/dL"}, True),
        ("718-7", {"value": 61, "unit": "g/L"}, False),
        ("2823-3", {"value": Decimal("6.1"), "unit": "mmol/L"}, False),
        ("2823-3", {"value": Decimal("6.1"), "unit": "mmol/L", "comparator": ">"}, True),
        ("2823-3", {"value": 7, "unit": "mmol/L", "comparator": "<"}, False),
    ],
)
def test_a_plot_calls_critical_just_what_an_alert_would(hospital, clinician, code, quantity, is_critical):
    load(hospital.store, patient(), result(code, "0", "") | {"valueQuantity": quantity})
    assert ('<circle class="critical' in clinician.get("/patients/ada/trends").raise_for_status().text) == is_critical


def test_half_a_blood_pressure_is_not_drawn_on_the_other_halfs_line(hospital, clinician):
    def pressure(id, at, parts):
        components = [result(code, value, "mm[Hg]") for code, value in parts.items()]
        whole = result("85354-9", "0", "", id, at)
        del whole["valueQuantity"]
        return whole | {"component": [{name: each[name] for name in ("code", "valueQuantity")} for each in components]}

    both, lower = {"8462-4": "80", "8480-6": "120"}, {"8462-4": "70"}
    load(hospital.store, patient(), pressure("1", "2020-01-01", both), pressure("2", "2020-01-02", lower))
    results = clinician.get("/api/patients/ada/trends/85354-9").json()["results"]
    assert [each["numbers"] for each in results] == [[120, 80], []]


def test_an_evening_stays_on_its_day_and_a_year_gains_none(opened):
    site = opened(zone="America/New_York")
    results = potassium(at="2020-01-05T19:00:00-05:00"), potassium("k2", at="2019", referenceRange=[{"text": "3-5"}])
    load(site.store, patient(), *results, order("1", "2020-01-03T21:00:00-05:00", "Ramipril", "5 mg", "active"))
    shown = site.person("clinician").get("/patients/ada/trends").text
    assert all(each in shown for each in ("5 Jan 2020, 19:00", "started, 3 Jan 2020"))
    assert not any(each in shown for each in ("6 Jan 2020", "1 Jan 2019", "gave no reference range"))
