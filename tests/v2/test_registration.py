"""ADT: who the patient is, and what happens to their visits."""

import pytest

from fhir_mapping.v2 import MessageError, SenderSettings, convert
from tests.v2.messages import OBR, PID, Chart, code_of, message, obx, segment

HOSPITAL = "urn:chartgate:v2:authority:FERNHILL"


def pv1(fields=None):
    return segment("PV1", {2: "I", 19: "V1^^^FERNHILL"} | (fields or {}))


def adt(event, hour, *segments, pid=PID):
    return message(f"ADT^{event}", pid, *segments, time=f"20250211{hour:02}00-0500", sender="REG|FERNHILL")


def pid(fields):
    return segment("PID", {3: "7001^^^FERNHILL^MR"} | fields)


def identity(numbers, settings=None, **header):
    return convert(message("ADT^A28", pid({3: numbers}), **header), settings or SenderSettings()).patients[0].identity


@pytest.mark.parametrize(
    ("sent", "system"),
    [
        ("1^^^FERNHILL^MR", HOSPITAL),
        ("1^^^FERNHILL&2.999.10.1&ISO^MR", "urn:oid:2.999.10.1"),
        ("1^^^&https://fernhill.org/mrn&URI", "https://fernhill.org/mrn"),
        ("1^^^Any lab&36D1332559&CLIA^PI", "urn:chartgate:v2:authority:Any%20lab:36D1332559"),
        ("1", "urn:chartgate:v2:sender:LAB@FERNHILL"),
        ("1^^^http://fernhill.example/mrn^MR", "http://fernhill.example/mrn"),
        ("1^^^MRN", "urn:chartgate:v2:sender:LAB@FERNHILL:MRN"),
    ],
)
def test_a_record_number_takes_its_system_from_its_authority(sent, system):
    assert identity(sent).numbers == ((system, "1"),)


def test_an_alias_overrides_the_authority():
    settings = SenderSettings(authorities={"A": "urn:x:a", "": "urn:x:none"})
    assert identity("1^^^A&2.999.1&ISO^MR~2", settings).numbers == (("urn:x:a", "1"), ("urn:x:none", "2"))


@pytest.mark.parametrize(
    "other",
    ["5^^^X^SS", "5^^^X^DL", "5^^^X^PPN", "5^^^X^AN", "5^^^X^VN", "5^^^X^MB", "5^^^X^SSN", "5^^^USSSA", "555-44-4444"],
)
def test_other_kinds_of_number_never_link(other):
    assert identity(f"{other}~1^^^FERNHILL^MR").numbers == ((HOSPITAL, "1"),)
    assert identity(other).numbers == ()


@pytest.mark.parametrize("placeholder", ["0000", "999999999", "UNKNOWN", "n/a", "-"])
def test_a_placeholder_never_links(placeholder):
    assert identity(f"{placeholder}^^^FERNHILL^MR").numbers == ()


@pytest.mark.parametrize("nothing", ["", '""', "^^^FERNHILL^MR"])
def test_a_patient_with_no_identifier_is_refused(nothing):
    with pytest.raises(MessageError) as refusal:
        identity(nothing)
    assert (refusal.value.where, refusal.value.code) == ("PID[1]-3", "101")


def test_the_order_of_identifiers_does_not_matter():
    assert identity("1^^^A^MR~2^^^B^PI~3^^^C^MR").default_id == identity("3^^^C^MR~2^^^B^PI~1^^^A^MR").default_id


def test_a_known_patient_id_is_used_throughout():
    raw = message("ORU^R01", PID, pv1(), OBR, obx("1"))
    conversion = convert(raw, ids={convert(raw).patients[0].patient_id: "known"})
    patient, *others = [entry["resource"] for entry in conversion.bundle()["entry"]]
    assert (patient["id"], {each["subject"]["reference"] for each in others}) == ("known", {"Patient/known"})


def test_an_update_keeps_identifiers_links_and_the_fields_that_it_leaves_empty():
    stored = Chart(adt("A28", 8, pid=pid({3: "7001^^^FERNHILL^MR~9^^^B^PI", 13: "111", 14: "222"}))).one("Patient")
    (change,) = convert(adt("A31", 9, pid=pid({13: "333"}))).patients[0].changes
    patient = change.apply(stored | {"active": False})
    assert [each["value"] for each in patient["identifier"] + patient["telecom"]] == ["7001", "9", "333", "222"]
    assert patient["active"] is False


@pytest.mark.parametrize(
    ("update", "deceased"),
    [({30: "Y"}, {"deceasedDateTime": "2025-02-10"}), ({30: "N"}, {"deceasedBoolean": False}), ({29: '""'}, {})],
)
def test_a_death_can_be_confirmed_or_withdrawn(update, deceased):
    patient = Chart(adt("A31", 8, pid=pid({29: "20250210", 30: "Y"})), adt("A31", 9, pid=pid(update))).one("Patient")
    assert {name: value for name, value in patient.items() if name.startswith("deceased")} == deceased


@pytest.mark.parametrize(
    ("events", "status", "period"),
    [
        ("A05", "planned", []),
        ("A05 A38", "cancelled", []),
        ("A14 A27", "cancelled", []),
        ("A05 A01", "in-progress", ["start"]),
        ("A01 A11", "cancelled", ["start"]),
        ("A01 A21", "onleave", ["start"]),
        ("A01 A02 A03", "finished", ["end", "start"]),
        ("A01 A03 A08", "finished", ["end", "start"]),
        ("A01 A03 A13", "in-progress", ["start"]),
    ],
)
def test_events_move_one_encounter_through_its_life(events, status, period):
    encounter = Chart(*(adt(event, hour, pv1()) for hour, event in enumerate(events.split(), 8))).one("Encounter")
    assert (encounter["status"], sorted(encounter.get("period", ()))) == (status, period)


def test_a_discharge_without_a_visit_number_closes_the_admission():
    assert Chart(adt("A01", 8, "PV1|1|I"), adt("A03", 9, "PV1|1|I")).one("Encounter")["status"] == "finished"


def test_an_expected_discharge_time_does_not_end_the_visit():
    encounter = Chart(adt("A01", 8, pv1()), adt("A16", 9, pv1({45: "20250212"}))).one("Encounter")
    assert (encounter["status"], list(encounter["period"])) == ("in-progress", ["start"])


def test_a_cancelled_transfer_restores_the_bed_and_keeps_the_doctor():
    admit, transfer = adt("A01", 8, pv1({3: "W1^1", 7: "9^Vale^Ida"})), adt("A02", 9, pv1({3: "ICU^2", 6: "W1^1"}))
    assert Chart(admit, transfer).one("Encounter")["location"][0]["location"]["display"] == "ICU, 2"
    encounter = Chart(admit, transfer, adt("A12", 10, pv1({3: "W1^1"}))).one("Encounter")
    assert [each["location"]["display"] for each in encounter["location"]] == ["W1, 1"]
    assert encounter["participant"][0]["individual"]["display"] == "Ida Vale"


def test_a_result_meets_the_visit_and_only_fills_gaps():
    result = message("ORU^R01", pid({5: "Wrong", 13: "111"}), pv1({2: "O"}), OBR, obx("1"), time="20250301")
    for chart in (Chart(adt("A03", 9, pv1()), result), Chart(result, adt("A03", 9, pv1()))):
        encounter, patient = chart.one("Encounter"), chart.one("Patient")
        assert chart.at(chart.one("Observation")["encounter"]) == encounter
        assert (encounter["status"], encounter["class"]["code"]) == ("finished", "IMP")
        assert (patient["name"][0]["family"], patient["telecom"][0]["value"]) == ("Ashby", "111")


@pytest.mark.parametrize(("event", "action"), [("A18", "merge"), ("A34", "merge"), ("A40", "merge"), ("A47", "rename")])
def test_mrg_names_the_prior_patient(event, action):
    (part,) = convert(adt(event, 8, "MRG|7002^^^FERNHILL^MR")).patients
    assert (part.prior_action, part.prior.numbers, part.updates_demographics) == (action, ((HOSPITAL, "7002"),), True)


def test_a_moved_visit_is_named_by_the_id_that_it_had():
    encounter = Chart(adt("A01", 8, pv1(), pid=pid({3: "7002^^^FERNHILL^MR"}))).one("Encounter")
    (part,) = convert(adt("A45", 9, "MRG|7002^^^FERNHILL^MR||||V1^^^FERNHILL", pv1())).patients
    assert (part.prior_action, part.prior_visits) == ("move-visit", [encounter["id"]])


def test_kin_allergies_diagnoses_and_procedures_come_with_an_admission():
    segments = ("NK1|1|Ashby^Tom|SPO||111", pv1(), "AL1|1|DA|7980^Penicillin^RXNORM|SV|Hives~Wheeze")
    chart = Chart(adt("A01", 8, *segments, "DG1|1||J18.9^Pneumonia^I10C|||F", "PR1|1||31622^Bronchoscopy^C4||20250211"))
    allergy, condition = chart.one("AllergyIntolerance"), chart.one("Condition")
    assert code_of(chart.one("Patient")["contact"][0]["relationship"][0]) == "SPS"
    assert (allergy["criticality"], allergy["category"]) == ("high", ["medication"])
    assert allergy["reaction"] == [{"manifestation": [{"text": "Hives"}, {"text": "Wheeze"}], "severity": "severe"}]
    assert (code_of(condition["code"]), chart.at(condition["encounter"])) == ("J18.9", chart.one("Encounter"))
    assert chart.one("Procedure")["performedDateTime"] == "2025-02-11"


def test_an_a60_withdraws_an_allergy_and_a_later_al1_records_it_again():
    recorded, withdrawn = "AL1|1|DA|7980^Penicillin^RXNORM", "IAM|1|DA|7980^Penicillin^RXNORM|||D"
    messages = [adt("A28", 8, recorded), adt("A60", 9, withdrawn), adt("A31", 10, recorded)]
    allergy = Chart(*messages[:2]).one("AllergyIntolerance")
    assert (code_of(allergy["verificationStatus"]), "clinicalStatus" in allergy) == ("entered-in-error", False)
    allergy = Chart(*messages).one("AllergyIntolerance")
    assert (code_of(allergy["clinicalStatus"]), "verificationStatus" in allergy) == ("active", False)
