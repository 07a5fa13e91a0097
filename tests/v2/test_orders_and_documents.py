"""Orders, drugs, vaccines, appointments and documents."""

from base64 import b64encode
from decimal import Decimal

import pytest

from fhir_mapping.v2 import convert
from tests.v2.messages import PID, Chart, attachment_text, code_of, message, obx, segment

LATER = "20250211140000-0500"
DRUG = "29046^Lisinopril^RXNORM"
PRESCRIPTION = ("ORC|NW|P1", f"RXO|{DRUG}|10||mg", "RXR|PO", f"RXE||{DRUG}|20||mg||^With food", "TQ1|1||QD", "RXR|NG")


def later(kind, *segments):
    return message(kind, PID, *segments, time=LATER)


@pytest.mark.parametrize("kind", ["ORM^O01", "OML^O21", "OMG^O19"])
def test_an_order_is_placed_and_then_cancelled_by_a_bare_orc(kind):
    placed = message(kind, PID, "ORC|NW|P1", "TQ1|1||||||||S", "OBR|1|P1||24323-8^Panel^LN", "NTE|1||Fasting", obx("1"))
    chart = Chart(placed)
    request = chart.one("ServiceRequest")
    assert (request["status"], request["priority"], request["note"][0]["text"]) == ("active", "stat", "Fasting")
    assert chart.at(request["supportingInfo"][0]) == chart.one("Observation")
    chart = Chart(placed, later(kind, "ORC|CA|P1|F1||IP"))
    assert (chart.one("ServiceRequest")["status"], chart.all("MedicationRequest")) == ("revoked", [])


def test_the_encoded_order_overrides_the_requested_one():
    request = Chart(message("RDE^O11", PID, *PRESCRIPTION)).one("MedicationRequest")
    (dosage,) = request["dosageInstruction"]
    assert (request["status"], code_of(request["medicationCodeableConcept"])) == ("active", "29046")
    assert (dosage["doseAndRate"][0]["doseQuantity"]["value"], dosage["text"]) == (20, "With food")
    assert (code_of(dosage["route"]), code_of(dosage["timing"]["code"])) == ("NG", "QD")


@pytest.mark.parametrize(("control", "status"), [("DC", "stopped"), ("CA", "cancelled"), ("HD", "on-hold")])
def test_a_drug_is_stopped_and_no_later_dispense_restarts_it(control, status):
    messages = [message("RDE^O11", PID, *PRESCRIPTION), later("RDE^O11", f"ORC|{control}|P1")]
    chart = Chart(*messages, later("RDS^O13", *PRESCRIPTION, f"RXD|1|{DRUG}|20250211|30|TAB"))
    dispense = chart.one("MedicationDispense")
    assert chart.at(dispense["authorizingPrescription"][0])["status"] == status
    assert dispense["quantity"] == {"value": 30, "unit": "TAB"}


def test_a_changed_dose_replaces_the_old_one_and_keeps_the_route():
    chart = Chart(message("RDE^O11", PID, *PRESCRIPTION), later("RDE^O11", "ORC|XO|P1", f"RXE||{DRUG}|2.5|5|mg"))
    (dosage,) = chart.one("MedicationRequest")["dosageInstruction"]
    assert list(dosage["doseAndRate"][0]) == ["doseRange"]
    assert (dosage["doseAndRate"][0]["doseRange"]["low"]["value"], code_of(dosage["route"])) == (Decimal("2.5"), "NG")


def test_each_administration_is_its_own_record():
    given = segment("RXA", {3: "202502110800", 5: DRUG, 6: "20", 7: "mg", 20: "CP"})
    refused = segment("RXA", {3: "202502112000", 5: DRUG, 18: "^Nausea", 20: "RE"})
    first, second = Chart(later("RAS^O17", "ORC|RE|P1", given, "RXR|PO", refused)).all("MedicationAdministration")
    assert (first["status"], first["dosage"]["dose"]["value"]) == ("completed", 20)
    assert (code_of(first["dosage"]["route"]), first["request"]["identifier"]["value"]) == ("PO", "P1")
    assert (second["status"], second["effectiveDateTime"]) == ("not-done", "2025-02-11T20:00:00-05:00")


def test_a_vaccination_is_recorded_and_deleted():
    dose = {3: "20250211", 5: "08^Hep B^CVX", 6: "999", 9: "01^Historical", 15: "LOT7"}
    recorded = message("VXU^V04", PID, "ORC|RE||9999", segment("RXA", dose))
    found = Chart(recorded).one("Immunization")
    assert (found["status"], found["lotNumber"], found["primarySource"]) == ("completed", "LOT7", False)
    assert "doseQuantity" not in found
    deleted = later("VXU^V04", "ORC|RE||9999", segment("RXA", dose | {21: "D"}))
    assert Chart(recorded, deleted).one("Immunization")["status"] == "entered-in-error"


BOOKING = message("SIU^S12", "SCH|P1|F1|||||||30|min|^^^202503010900", PID, "RGS|1", "AIP|1||9^Vale^Ida")


@pytest.mark.parametrize(
    ("event", "sch", "expected"),
    [
        ("S14", "SCH|P1|F1", ("booked", "09:00", "09:30")),
        ("S13", "SCH|P1|F1|||||||||^^^202503021100", ("booked", "11:00", "11:30")),
        ("S15", "SCH|P1|F1", ("cancelled", "09:00", "09:30")),
        ("S26", "SCH|P1|F1", ("noshow", "09:00", "09:30")),
    ],
)
def test_an_appointment_follows_its_events(event, sch, expected):
    found = Chart(BOOKING, message(f"SIU^{event}", sch, PID, time=LATER)).one("Appointment")
    assert (found["status"], found["start"][11:16], found["end"][11:16]) == expected
    assert found["participant"][1]["actor"]["display"] == "Ida Vale"


def test_every_patient_of_a_group_appointment_gets_it():
    chart = Chart(BOOKING.replace(b"RGS", PID.replace("7001", "7002").encode() + b"\rRGS"))
    assert [len(each["participant"]) for each in chart.all("Appointment")] == [2, 2]


def test_a_blocked_slot_has_no_patient_and_is_not_refused():
    conversion = convert(message("SIU^S12", "SCH|P1|F1"))
    assert (conversion.patients, [notice.where for notice in conversion.notices]) == ([], ["SCH[1]"])


def mdm(event, fields, *lines, **header):
    body = [line if line.startswith("OBX") else obx(line, "TX", "NOTE", "") for line in lines]
    return message(f"MDM^{event}", PID, segment("TXA", {2: "PR", 17: "AU", 19: "AV"} | fields), *body, **header)


NOTE = mdm("T02", {12: "D1^DOCS"}, "Feels well.", "", "  Plan: home.")


def test_the_lines_of_a_note_are_one_attachment():
    chart = Chart(NOTE)
    assert attachment_text(chart.one("DocumentReference")) == "Feels well.\n\n  Plan: home."
    assert (chart.one("DocumentReference")["type"]["text"], chart.all("Observation")) == ("Progress note", [])


def test_a_replacement_supersedes_its_parent_for_good():
    replacement = mdm("T10", {12: "D2", 13: "D1"}, "Feels ill.", time=LATER)
    old, new = Chart(NOTE, replacement, NOTE).all("DocumentReference")
    assert (old["status"], new["status"], new["relatesTo"][0]["code"]) == ("superseded", "current", "replaces")
    assert len(Chart(replacement).all("DocumentReference")) == 1


@pytest.mark.parametrize("numbers", [{12: "D2", 13: "D1"}, {12: "D1"}, {12: "D1", 13: "D1"}])
def test_an_addendum_leaves_its_parent_alone(numbers):
    old, new = Chart(NOTE, mdm("T06", numbers, "Also a rash.", time=LATER)).all("DocumentReference")
    assert (old, attachment_text(new)) == (Chart(NOTE).one("DocumentReference"), "Also a rash.")


def test_a_cancellation_keeps_the_text():
    document = Chart(NOTE, mdm("T11", {12: "D1"}, time=LATER)).one("DocumentReference")
    assert (document["status"], attachment_text(document)[:5]) == ("entered-in-error", "Feels")


def test_a_pdf_cut_across_segments_is_joined():
    data = b64encode(b"%PDF-1.4 and all the rest").decode()
    pieces = [obx(f"^AP^PDF^Base64^{piece}", "ED", "NOTE", "") for piece in (data[:13], data[13:])]
    assert (
        attachment_text(Chart(mdm("T02", {12: "D1"}, *pieces)).one("DocumentReference")) == "%PDF-1.4 and all the rest"
    )


def test_a_broken_attachment_is_kept_as_text_and_reported():
    chart = Chart(mdm("T02", {12: "D1"}, obx("^AP^PDF^Base64^not*base64", "ED", "NOTE", "")))
    assert "not*base64" in attachment_text(chart.one("DocumentReference"))
    assert chart.noticed("value") == ["OBX[1]-5"]
