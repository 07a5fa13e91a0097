"""ORU and OUL: values, keys and corrections."""

from decimal import Decimal

import pytest

from fhir_mapping.exact_json import encode
from fhir_mapping.v2 import FieldRule, SenderSettings, convert
from tests.v2.messages import OBR, PID, Chart, attachment_text, code_of, message, obx, oru, segment

LATER = "20250211140000-0500"
MMOL = {"unit": "mmol/L", "system": "http://unitsofmeasure.org", "code": "mmol/L"}


def observation(*arguments, **fields):
    return Chart(oru(obx(*arguments, **fields))).one("Observation")


def report(fields, *segments, **header):
    return message("ORU^R01", PID, segment("OBR", {4: "CHEM", 7: "202502110815"} | fields), *segments, **header)


def test_a_result_carries_what_an_agent_needs():
    found = observation("6.8", f7="3.5-5.1", f8="HH~A")
    assert found["code"]["coding"] == [{"system": "http://loinc.org", "code": "2823-3", "display": "Potassium"}]
    assert found["valueQuantity"] == {"value": Decimal("6.8"), **MMOL}
    assert found["referenceRange"] == [
        {"low": {"value": Decimal("3.5"), **MMOL}, "high": {"value": Decimal("5.1"), **MMOL}, "text": "3.5-5.1"}
    ]
    assert list(map(code_of, found["interpretation"] + found["category"])) == ["HH", "A", "laboratory"]
    assert (found["effectiveDateTime"], found.get("issued")) == ("2025-02-11T08:15:00-05:00", None)
    assert found["basedOn"][0]["identifier"]["value"] == "F1"


@pytest.mark.parametrize(
    ("kind", "sent", "name", "value"),
    [
        ("NM", " 4.10 ", "valueQuantity", {"value": Decimal("4.10"), **MMOL}),
        ("NM", ">= 7", "valueQuantity", {"value": 7, "comparator": ">=", **MMOL}),
        ("ST", "6.8", "valueQuantity", {"value": Decimal("6.8"), **MMOL}),
        ("SN", "<5", "valueQuantity", {"value": 5, "comparator": "<", **MMOL}),
        ("NM", "4,1", "valueString", "4,1 mmol/L"),
        ("NM", "NaN", "valueString", "NaN"),
        ("NM", "1_000", "valueString", "1_000 mmol/L"),
        ("SN", ">^1^:^160", "valueString", ">1:160 mmol/L"),
        ("SN", "^5^-^3", "valueString", "5-3 mmol/L"),
        ("SN", "1^2", "valueString", "1^2 mmol/L"),
        ("DT", "20250230", "valueString", "20250230 mmol/L"),
        ("TM", "2231", "valueTime", "22:31:00"),
        ("DR", "2024^2025", "valuePeriod", {"start": "2024", "end": "2025"}),
        ("CWE", "^Positive", "valueCodeableConcept", {"text": "Positive"}),
        ("XPN", "Ashby^Nora", "valueString", "Ashby^Nora"),
    ],
)
def test_values_by_data_type(kind, sent, name, value):
    assert {key: each for key, each in observation(sent, kind).items() if key.startswith("value")} == {name: value}


def test_each_repeat_of_a_value_is_a_component():
    components = observation("4.1~4.3")["component"]
    assert [str(each["valueQuantity"]["value"]) for each in components] == ["4.1", "4.3"]


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        ("MG/DL", "mg/dL"),
        ("mEq/L", "meq/L"),
        ("K/uL", "10*3/uL"),
        ("10^9/L", "10*9/L"),
        ("\N{MICRO SIGN}mol/L", "umol/L"),
        ("mL/min/{1.73_m2}", "mL/min/{1.73_m2}"),
        ("G/L", None),
        ("furlongs^^UCUM", None),
    ],
)
def test_a_unit_is_recognised_or_reported(sent, code):
    chart = Chart(oru(obx("1", unit=sent)))
    assert chart.one("Observation")["valueQuantity"].get("code") == code
    assert chart.noticed("unit") == ([] if code else ["OBX[1]-6"])


def test_a_missing_flag_or_value_is_not_made_up():
    assert observation("", status="I").keys().isdisjoint({"interpretation", "valueQuantity", "valueString"})


def test_an_odd_field_is_kept_as_text_and_costs_nothing_else():
    chart = Chart(oru(obx("4.1", f14="yesterday")))
    assert chart.values() == ["4.1"]
    assert chart.one("Observation")["extension"][0]["valueString"] == "yesterday"
    assert chart.noticed("value") == ["OBX[1]-14"]
    assert "yesterday" not in repr(chart.notices)


@pytest.mark.parametrize(
    "messages",
    [
        [oru(obx("1"), obx("2"))],
        [oru(obx("1", f4="a")), oru(obx("2", f4="b"))],
        [oru(obx("1"), OBR, obx("2"))],
        [oru(obx("1"), PID, OBR, obx("2"))],
        [oru(obx("1")), oru(obx("2"), sender="OTHER|FERNHILL")],
        [report({2: "9"}, obx("1")), report({3: "9"}, obx("2"))],
        [report({}, obx("1")), report({7: "202502111015"}, obx("2"))],
        [report({7: ""}, obx("1")), report({7: ""}, obx("2"), time=LATER)],
        [oru(obx("1", code="^Sodium")), oru(obx("2", code="^Chloride"))],
    ],
)
def test_different_results_never_overwrite_each_other(messages):
    assert Chart(*messages).values() == ["1", "2"]


@pytest.mark.parametrize("order", [{3: "F1"}, {2: "P1"}, {}])
def test_a_correction_replaces_its_result_whichever_arrives_first(order):
    original = report(order | {22: "202502110900"}, obx("6.8", f7="3.5-5.1", f8="HH"), "NTE|1||Phoned", time=LATER)
    correction = report(order | {22: "202502111000"}, obx("haemolysed", "ST", status="C"))
    for chart in (Chart(original, correction), Chart(correction, original)):
        found = chart.one("Observation")
        assert (found["valueString"], found["status"]) == ("haemolysed", "corrected")
        assert found.keys().isdisjoint({"valueQuantity", "interpretation", "note"})


def test_a_change_of_status_alone_keeps_the_value_and_its_flag():
    chart = Chart(oru(obx("6.8", status="P", f8="HH")), oru(obx("", status="U"), time=LATER))
    found = chart.one("Observation")
    assert (chart.values(), found["status"], code_of(found["interpretation"][0])) == (["6.8"], "final", "HH")


def test_a_null_deletes_the_value():
    assert "valueQuantity" not in Chart(oru(obx("6.8")), oru(obx('""'), time=LATER)).one("Observation")


def test_each_pid_group_is_its_own_patient():
    raw = oru(obx("1"), PID.replace("7001", "7002"), OBR, obx("2"))
    chart = Chart(raw)
    owners = [chart.at(each["subject"])["identifier"][0]["value"] for each in chart.all("Observation")]
    assert (owners, chart.values(), len(convert(raw).patients)) == (["7001", "7002"], ["1", "2"], 2)


@pytest.mark.parametrize(
    ("kind", "segments"),
    [
        ("ORU^R01", ["ORC|RE|P1", OBR, "SPM|1|S1||BLD", obx("4.1")]),
        ("OUL^R22", ["SPM|1|S1||BLD", OBR, "ORC|RE|P1", obx("4.1")]),
        ("OUL^R23", ["SPM|1|S1||BLD", "SAC|1", OBR, "ORC|RE|P1", obx("4.1")]),
        ("OUL^R24", [OBR, "ORC|RE|P1", "SPM|1|S1||BLD", "SAC|1", obx("4.1")]),
    ],
)
def test_specimens_may_lead_or_follow_their_order(kind, segments):
    chart = Chart(message(kind, PID, *segments))
    found = chart.one("DiagnosticReport")
    (result,) = map(chart.at, found["result"])
    assert [number["value"] for number in found["identifier"]] == ["P1", "F1"]
    assert chart.at(result["specimen"]) == chart.one("Specimen")


def test_an_attached_result_becomes_a_document_that_is_withdrawn_with_it():
    attached = oru(obx("^TEXT^plain^Hex^4869", "ED", unit=""))
    chart = Chart(attached)
    assert attachment_text(chart.at(chart.one("Observation")["derivedFrom"][0])) == "Hi"
    withdrawn = Chart(attached, oru(obx("", "ED", unit="", status="D"), time=LATER))
    assert withdrawn.one("DocumentReference")["status"] == "entered-in-error"


def test_vital_signs_are_told_from_laboratory_results():
    assert code_of(observation("72", code="8867-4^Pulse^LN", unit="bpm")["category"][0]) == "vital-signs"


@pytest.mark.parametrize(
    ("sent", "collected", "expected"),
    [
        ("20250711093000", "202502110815", "2025-02-11T08:15:00+01:00"),
        ("20250711093000", "202507110815", "2025-07-11T08:15:00+02:00"),
        ("20250711093000-0400", "202507110815", "2025-07-11T08:15:00-04:00"),
        ("20250711093000", "202502-0500", "2025-02"),
        ("20250711093000", "2025-0500", "2025"),
        ("20250711093000", "2025-07-11T08:15:00Z", "2025-07-11T08:15:00+00:00"),
    ],
)
def test_the_configured_zone_is_for_messages_without_an_offset(sent, collected, expected):
    chart = Chart(report({7: collected}, obx("1"), time=sent), settings=SenderSettings(time_zone="Europe/Berlin"))
    assert chart.one("Observation")["effectiveDateTime"] == expected


def test_settings_translate_codes_and_units_without_moving_the_result():
    raw = oru(obx("4.1", code="K^Potassium^L", unit="mM"))
    plain, configured = Chart(raw), Chart(raw, settings=SenderSettings(codes={"K": "2823-3"}, units={"mM": "mmol/L"}))
    found = configured.one("Observation")
    assert [(notice.kind, notice.detail) for notice in plain.notices] == [("code", "K"), ("unit", "mM")]
    assert [coding["code"] for coding in found["code"]["coding"]] == ["2823-3", "K"]
    assert (found["valueQuantity"]["unit"], found["valueQuantity"]["code"]) == ("mM", "mmol/L")
    assert (configured.notices, found["id"]) == ([], plain.one("Observation")["id"])


def test_sender_rules_add_to_the_nearest_resource_above():
    rules = (FieldRule("ZPI-2", "Patient", "boolean"), FieldRule("ZQC-2.2", "Observation.method"))
    chart = Chart(oru("ZPI|1|Y", obx("1"), obx("2"), "ZQC|1|x^Direct"), settings=SenderSettings(rules=rules))
    assert chart.one("Patient")["extension"][0]["valueBoolean"] is True
    assert [each.get("method", {}).get("text") for each in chart.all("Observation")] == [None, "Direct"]
    assert chart.notices == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: SenderSettings(time_zone="Mars/Olympus"),
        lambda: SenderSettings(charset="utf-16"),
        lambda: SenderSettings(charset="base64"),
        lambda: SenderSettings(authorities={"A": "not a uri"}),
        lambda: SenderSettings(codes={"K": "potassium"}),
        lambda: FieldRule("ZPI2", "Patient"),
        lambda: FieldRule("ZPI-2", "Person"),
        lambda: FieldRule("ZPI-2", "Observation.subject.reference"),
    ],
)
def test_malformed_settings_are_refused(make):
    with pytest.raises(ValueError, match="'"):
        make()


def test_what_no_rule_reads_is_reported():
    conversion = convert(oru(obx("4.1", f13="secret"), "ZQC|1|x"))
    assert [notice.where for notice in conversion.unmapped_fields()] == ["OBX[1]-13"]
    assert [notice.where for notice in conversion.notices] == ["ZQC[1]"]


def test_an_unmapped_type_is_reported_not_refused():
    conversion = convert(message("DFT^P03", PID))
    assert (conversion.supported, conversion.patients) == (False, [])
    assert conversion.notices == [("type", "MSH-9", "DFT^P03")]


def test_changing_one_output_does_not_change_the_next():
    def empty(node):
        if isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                empty(child)
            node.clear()

    raw = oru(obx("6.8", f7="3.5-5.1", f8="HH"))
    expected = encode(convert(raw).bundle())
    empty(convert(raw).bundle())
    assert encode(convert(raw).bundle()) == expected
