import pytest

from tests.samples import (
    charts,
    field_case_messages,
    hl7,
    load,
    mrn,
    oru,
    patient,
    pid,
    receive,
    resources,
    values,
)

NEVER_LINK = [
    mrn("999-11-2222", "http://hl7.org/fhir/sid/us-ssn", "SS"),
    {"system": "http://hl7.org/fhir/sid/us-ssn", "value": "999-11-2222"},
    mrn("S123", "urn:oid:2.16.840.1.113883.4.3.25", "DL"),
    mrn("X123", "urn:oid:2.999.8", "PPN"),
    {"system": "https://plan.example/family", "value": "5"},
    mrn("1001", ""),
]


def test_a_record_number_with_its_authority_links_two_sources(store):
    load(store, patient())
    load(store, patient("other-id"), source="clinic")
    assert len(charts(store)) == 1


@pytest.mark.parametrize("identifier", NEVER_LINK)
def test_nothing_else_links_even_with_the_same_name_and_birth_date(store, identifier):
    load(store, patient(identifier=[identifier]))
    load(store, patient(identifier=[identifier]), source="clinic")
    assert len(charts(store)) == 2


def test_two_patients_of_one_source_stay_apart(store):
    load(store, patient(), patient("twin"))
    assert len(charts(store)) == 2


def test_a_shared_number_with_another_birth_date_links_nothing(store):
    load(store, patient())
    load(store, patient(born="1980-01-01"), source="clinic")
    assert len(charts(store)) == 2


@pytest.mark.parametrize("message_first", [True, False])
def test_a_message_meets_its_fhir_patient_by_oid_whichever_comes_first(store, clock, message_first):
    steps = [lambda: receive(store, oru(clock.now)), lambda: load(store, patient())]
    for step in steps if message_first else reversed(steps):
        step()
    assert len(charts(store)) == 1
    assert values(store, "ada") == ["6.8"]


def test_a_number_with_no_authority_is_scoped_to_its_sender(store, clock):
    load(store, patient())
    for sender in ("LAB|NORTH", "LAB|SOUTH", "LAB|NORTH"):
        receive(store, oru(clock.now, patient_segment=pid(numbers="1001"), sender=sender))
    assert len(charts(store)) == 3


def test_two_people_with_one_number_from_different_authorities(store):
    receive(store, *field_case_messages(13))
    dunmarrow, silverbeck = sorted(charts(store), key=lambda chart: chart.name.split()[-1])
    assert dunmarrow.identifiers == [
        {"system": "urn:oid:2.999.10.1", "value": "44017"},
        {"system": "urn:oid:2.999.10.9", "value": "R-5521"},
    ]
    assert silverbeck.identifiers == [{"system": "urn:oid:2.999.10.2", "value": "44017"}]
    assert (values(store, dunmarrow.id), values(store, silverbeck.id)) == (["1.62"], [])


def test_a_message_that_matches_two_charts_is_held(store, clock):
    load(store, patient(), patient("bob", "1002"))
    both = pid(numbers="1001^^^&2.999.1&ISO^MR~1002^^^&2.999.1&ISO^MR")
    (receipt,) = receive(store, oru(clock.now, patient_segment=both))
    assert receipt.state == "held"
    assert values(store, "ada") == values(store, "bob") == []


@pytest.mark.parametrize("number", ["0000^^^HOSP^MR", "555-44-4444"])
def test_a_message_with_no_real_record_number_is_held(store, clock, number):
    assert receive(store, oru(clock.now, patient_segment=pid(numbers=number)))[0].state == "held"
    assert charts(store) == []


def test_a_conflicting_birth_date_holds_a_result_but_not_an_update(store, clock):
    receive(store, hl7("ADT^A04", clock.now, pid()))
    clock.advance(minutes=1)
    result = oru(clock.now, patient_segment=pid(born="19510405"))
    states = [receipt.state for receipt in receive(store, result, hl7("ADT^A08", clock.now, pid(born="19510405")))]
    assert states == ["held", "charted"]
    assert resources(store, "1001", "Patient")[0]["birthDate"] == "1951-04-05"
    assert receive(store, result)[0].state == "charted"


def test_a_record_number_with_a_nul_is_charted_on_either_database(store, clock):
    (receipt,) = receive(store, oru(clock.now, "4.0", patient_segment=pid("10\0" + "01")))
    assert receipt.state == "charted"
