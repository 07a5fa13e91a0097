"""The cases of tests/field_cases/CASES.md that need no store."""

from base64 import b64decode
from decimal import Decimal
from hashlib import sha256

from fhir_mapping.exact_json import encode
from fhir_mapping.v2 import read
from tests.v2.messages import Chart, code_of, field_case


def test_mixed_line_ends():
    (raw,) = field_case(1)
    chart = Chart(raw)
    assert (len(read(raw).segments), read(raw).header.version) == (6, "2.5.1")
    assert chart.one("Patient")["name"] == [{"family": "Quillfeather", "given": ["Odalys"]}]
    assert chart.one("Patient")["identifier"][0]["value"] == "700101"
    assert chart.values() == ["139", "4.4", "97"]


def test_line_feed_inside_a_field():
    (raw,) = field_case(2)
    potassium, sodium = Chart(raw).all("Observation")
    assert [segment.name for segment in read(raw).segments] == ["MSH", "PID", "OBR", "OBX", "NTE", "OBX"]
    lines = ["Sample slightly haemolysed.", "Please repeat within two days.", "Lab phoned the ward."]
    assert [note["text"].split("\n") for note in potassium["note"]] == [lines]
    assert sodium["valueQuantity"]["value"] == 136


def test_latin_1():
    patient = Chart(*field_case(4)).one("Patient")
    assert patient["name"] == [{"family": "Größenbach", "given": ["Søren", "André"]}]
    assert (patient["address"][0]["line"], patient["address"][0]["city"]) == (["Mühlenstraße 7"], "Überlingen")


def test_escape_sequences():
    chart = Chart(*field_case(5))
    assert chart.one("DiagnosticReport")["code"]["text"] == "Culture & sensitivity"
    assert [each["valueString"] for each in chart.all("Observation")] == [
        "a|b^c&d~e\\f",
        "D:\\T\\scans",
        "No growth at 48 h.\nFinal report follows.",
        "Grade A2 sample",
    ]


def test_z_segments_and_specimen():
    chart = Chart(*field_case(6))
    reports = chart.all("DiagnosticReport")
    results = {each["identifier"][0]["value"]: chart.values(list(map(chart.at, each["result"]))) for each in reports}
    assert results == {"F0601": ["11.2", "212"], "F0602": ["1.31"]}
    (volume,) = [each for each in chart.all("Observation") if "focus" in each]
    assert chart.values([volume]) == ["3.5"]
    assert chart.at(volume["specimen"])["identifier"][0]["value"] == "SP0601"
    assert chart.noticed("segment") == ["ZRT[1]", "ZPI[1]", "ZQC[1]", "ZZ1[1]"]


def test_explicit_null():
    registration, update = field_case(7)
    assert {"telecom", "maritalStatus"} <= Chart(registration).one("Patient").keys()
    chart = Chart(registration, update)
    patient = chart.one("Patient")
    assert patient["address"][0]["line"] == ["18 Heron Walk"]
    assert patient.keys() == {"resourceType", "id", "identifier", "name", "birthDate", "gender", "address"}
    assert chart.notices == []


def test_corrected_results():
    chart = Chart(*field_case(8))
    potassium, sodium, *_ = observations = chart.all("Observation")
    report = chart.one("DiagnosticReport")
    assert (report["status"], len(report["result"])) == ("corrected", 4)
    assert [each["status"] for each in observations] == ["corrected", "final", "entered-in-error", "entered-in-error"]
    assert chart.values([potassium, sodium]) == ["4.1", "141"]
    assert list(map(code_of, potassium["interpretation"])) == ["N"]


def test_structured_numeric():
    troponin, gfr, glucose, titre, cells, protein, change, tsh = Chart(*field_case(9)).all("Observation")
    quantities = [each["valueQuantity"] for each in (troponin, gfr, glucose, tsh)]
    compared = [each.get("comparator", "") + str(each["value"]) for each in quantities]
    assert compared == ["<0.01", ">=60", "104", "<0.005"]
    assert titre["valueRatio"] == {"numerator": {"value": 1}, "denominator": {"value": 160}}
    assert [bound["value"] for bound in cells["valueRange"].values()] == [Decimal(3), Decimal(5)]
    assert (protein["valueString"], change["valueString"]) == ("2+", "<>0")


def test_numeric_forms():
    chart = Chart(*field_case(10))
    *measured, potassium = chart.all("Observation")
    assert chart.values(measured) == ["92.50", "0.80", "2.0", "-3.5", "140", "0"]
    assert potassium["status"] == "cancelled"
    assert b'"valueQuantity"' not in encode(potassium)


def test_timestamps():
    chart = Chart(*field_case(11))
    assert chart.one("Patient")["birthDate"] == "1947"
    assert [each["effectiveDateTime"] for each in chart.all("Observation")] == [
        "2025-02-10",
        "2025-02-10T07:05:00-05:00",
        "2025-02-10T07:05:09.1234+05:30",
        "2025-02-10T23:30:00-05:00",
        "2025-02-10T07:00:00-05:00",
        "2025-02-10T07:05:00-05:00",
    ]


def test_large_attachment():
    document = Chart(*field_case(14)).one("DocumentReference")
    (content,) = document["content"]
    data = b64decode(content["attachment"]["data"])
    assert (document["masterIdentifier"]["value"], content["attachment"]["contentType"]) == (
        "DOC1401",
        "application/pdf",
    )
    assert sha256(data).hexdigest() == "1f26018f408a3fff96cd1f8ca451aaebfee6e5c51be49870e4c79ea4b93df3df"
