"""What later messages do to what earlier ones made."""

from datetime import timedelta
from itertools import permutations

import pytest

from fhir_mapping.errors import ChartgateError
from gateway.store.audit import Audit
from gateway.store.directory import find_chart
from gateway.store.tables import Message, Version
from gateway.sync.hl7v2.message_log import replay
from gateway.sync.merging import unmerge
from tests.samples import (
    OPERATOR,
    charts,
    field_case_messages,
    hl7,
    load,
    oru,
    patient,
    pid,
    receive,
    resources,
    rows,
    text,
    values,
)

VISIT = f"PV1|1|I{'|' * 17}V1^^^HOSP"


def merge(at, survivor, retired, event="A40"):
    return hl7(f"ADT^{event}", at, pid(survivor), f"MRG|{retired}^^^HOSP&2.999.1&ISO^MR||||V1^^^HOSP")


def patients(store, who):
    found = resources(store, who, "Patient")
    return {p["identifier"][0]["value"]: (p.get("active"), [link["type"] for link in p.get("link", ())]) for p in found}


@pytest.fixture
def two_charts(store, clock):
    receive(store, oru(clock.now, "4.1"), oru(clock.now, "4.2", order="F2", patient_segment=pid("1002")))


def test_an_empty_field_keeps_and_a_null_deletes(store):
    receive(store, *field_case_messages(7))
    (found,) = resources(store, "700107", "Patient")
    assert found["address"][0]["line"] == ["18 Heron Walk"]
    assert found.keys().isdisjoint({"telecom", "maritalStatus", "deceasedDateTime", "deceasedBoolean"})


def test_corrections_replace_their_results(store):
    receive(store, *field_case_messages(8))
    assert values(store, "700108") == ["141", "4.1"]
    assert [report["status"] for report in resources(store, "700108", "DiagnosticReport")] == ["corrected"]
    assert "388" not in text(store, "/patients/700108/labs")


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_latest_report_wins_in_any_order_and_on_replay(store, clock, order):
    reports = [oru(clock.now + timedelta(minutes=n), f"4.{n}", status="PFC"[n]) for n in range(3)]
    for receipt in receive(store, *(reports[n] for n in order)):
        replay(store, OPERATOR, receipt.message, None, None)
    assert values(store, "1001") == ["4.2"]
    assert list(Audit(store).problems()) == []


def test_a_replay_or_a_second_sending_of_a_flagged_result_changes_nothing(store, clock):
    (first,) = receive(store, oru(clock.now, flag="HH"))
    (second,) = receive(store, oru(clock.now, flag="HH", control_id="again"))
    assert (second.tally.changed, replay(store, OPERATOR, first.message, None, None).tally.changed) == (0, 0)


def test_one_more_digit_is_a_change(store, clock):
    receive(store, oru(clock.now, "4.5"), oru(clock.now, "4.50"))
    assert values(store, "1001") == ["4.50"]


def test_a_replay_that_is_refused_leaves_a_charted_message_charted(store, clock):
    first, _ = receive(store, oru(clock.now), oru(clock.now, patient_segment=pid("1002")))
    assert "none of its record numbers" in str(
        replay(store, OPERATOR, first.message, None, find_chart(store, "1002")).problem
    )
    assert [(each.state, each.problem) for each in rows(store, Message)] == [("charted", "")] * 2


def test_a_late_update_does_not_undo_a_later_confirmation(store, clock):
    def update(minute, born):
        return hl7("ADT^A08", clock.now + timedelta(minutes=minute), pid(born=born))

    for message in (update(1, "19500405"), update(3, "19500405"), update(2, "19990101")):
        receive(store, message)
    assert charts(store)[0].birth_date == "1950-04-05"


def test_a_merge_its_repeat_a_late_result_and_its_reversal(store):
    messages = field_case_messages(12)
    receive(store, *messages[:3])
    versions = len(rows(store, Version))
    receive(store, messages[3])
    assert len(rows(store, Version)) == versions
    receive(store, messages[4])
    assert patients(store, "700912") == {"700112": (True, ["replaces"]), "700912": (False, ["replaced-by"])}
    assert ([chart.name for chart in charts(store)], values(store, "700112")) == (
        ["Calliope Wrenfield"],
        ["12.9", "3.9"],
    )
    receive(store, messages[5])
    assert patients(store, "700912") == {"700912": (True, ["replaces"]), "700112": (False, ["replaced-by"])}
    assert (len(charts(store)), values(store, "700112")) == (1, ["12.9", "3.9"])


@pytest.mark.parametrize("event", ["A18", "A34", "A40"])
def test_an_operator_can_undo_a_merge(store, clock, two_charts, event):
    before = charts(store)
    receive(store, merge(clock.now, "1001", "1002", event))
    assert values(store, "1002") == ["4.1", "4.2"]
    unmerge(store, OPERATOR, find_chart(store, "1002"))
    assert (charts(store), values(store, "1001"), values(store, "1002")) == (before, ["4.1"], ["4.2"])
    assert patients(store, "1002") == {"1002": (True, [])}
    assert list(Audit(store).problems()) == []
    with pytest.raises(ChartgateError, match="no merge"):
        unmerge(store, OPERATOR, find_chart(store, "1001"))


def test_merges_are_undone_latest_first(store, clock, two_charts):
    receive(store, merge(clock.now, "1001", "1002"), merge(clock.now, "1003", "1001"))
    unmerge(store, OPERATOR, find_chart(store, "1003"))
    assert (values(store, "1003"), values(store, "1002")) == ([], ["4.1", "4.2"])
    unmerge(store, OPERATOR, find_chart(store, "1001"))
    assert len(charts(store)) == 3


def test_a_record_that_joined_by_the_retired_number_leaves_with_it(store, clock, two_charts):
    receive(store, merge(clock.now, "1001", "1002"))
    load(store, patient("bob", "1002"))
    unmerge(store, OPERATOR, find_chart(store, "1001"))
    assert values(store, "bob") == ["4.2"]


def test_a_correction_under_the_surviving_number_finds_its_original(store, clock, two_charts):
    receive(store, merge(clock.now, "1001", "1002"), oru(clock.now + timedelta(hours=1), "5.0", order="F2", status="C"))
    assert values(store, "1001") == ["4.1", "5.0"]


def test_a_merge_of_a_number_never_seen_still_catches_its_late_results(store, clock):
    receive(store, merge(clock.now, "1001", "1002"), oru(clock.now, "4.2", patient_segment=pid("1002")))
    assert (len(charts(store)), values(store, "1001")) == (1, ["4.2"])


def test_a_merge_whose_pid_lists_the_retired_number_too(store, clock, two_charts):
    both = pid(numbers="1001^^^&2.999.1&ISO^MR~1002^^^&2.999.1&ISO^MR")
    receive(store, hl7("ADT^A40", clock.now, both, "MRG|1001^^^&2.999.1&ISO^MR"))
    assert sorted(patients(store, "1001").values()) == [(False, ["replaced-by"]), (True, ["replaces"])]


def test_a_merge_of_two_patients_of_one_fhir_source_waits_for_that_source(store, clock):
    load(store, patient(), patient("bob", "1002"))
    assert receive(store, merge(clock.now, "1001", "1002"))[0].state == "held"
    assert len(charts(store)) == 2


def test_a_change_of_number_keeps_the_chart_unless_the_number_is_taken(store, clock, two_charts):
    chart = find_chart(store, "1001")
    receipts = receive(store, merge(clock.now, "1002", "1001", "A47"), merge(clock.now, "2001", "1001", "A47"))
    assert [receipt.state for receipt in receipts] == ["held", "charted"]
    receive(store, oru(clock.now + timedelta(hours=1), "4.4", status="C", patient_segment=pid("2001")))
    assert (find_chart(store, "2001"), values(store, "2001")) == (chart, ["4.4"])
    assert [each.get("use") for each in resources(store, chart, "Patient")[0]["identifier"]] == ["old", None]


def test_a_moved_visit_takes_its_results_and_later_messages_find_them(store, clock):
    def later(hours):
        return clock.now + timedelta(hours=hours)

    receive(
        store,
        hl7("ADT^A01", clock.now, pid("1002"), VISIT),
        oru(clock.now, "4.9", order="F9", patient_segment=pid("1002")),
    )
    receive(store, oru(clock.now, "4.2", patient_segment=f"{pid('1002')}\r{VISIT}"))
    receive(store, merge(later(1), "1001", "1002", "A45"))
    assert (values(store, "1001"), values(store, "1002")) == (["4.2"], ["4.9"])
    receive(store, oru(later(2), "4.3", status="C"), hl7("ADT^A03", later(3), pid(), VISIT))
    assert values(store, "1001") == ["4.3"]
    assert [[e["status"] for e in resources(store, who, "Encounter")] for who in ("1001", "1002")] == [
        ["finished"],
        ["entered-in-error"],
    ]


def panel(value, collected, status="F", reported=None, order="|F1^LAB"):
    obr = f"OBR|1|{order}|GLU^Glucose^L|||{collected}{'|' * 15}{reported or ''}|||{status}"
    return f"{obr}\rOBX|1|NM|2345-7^Glucose^LN||{value}|mg/dL|||||{status}"


def report(at, *panels):
    return hl7("ORU^R01", at, pid(), *(panel(*each) for each in panels))


def test_one_of_two_panels_under_one_number_is_corrected_alone(store, clock):
    receive(store, report(clock.now, (90, "202603020600"), (190, "202603020800")))
    receive(store, report(clock.now + timedelta(hours=1), (150, "202603020800", "C")))
    assert values(store, "1001") == ["150", "90"]


def test_a_standing_orders_samples_are_separate_results(store, clock):
    samples = [report(clock.now + timedelta(minutes=day), (100 + day, f"2026020{day}0800")) for day in (1, 2, 3)]
    for receipt in receive(store, *samples):
        replay(store, OPERATOR, receipt.message, None, None)
    assert (values(store, "1001"), len(resources(store, "1001", "DiagnosticReport"))) == (["101", "102", "103"], 3)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_reports_with_one_issue_time_are_ordered_by_sending_and_status(store, clock, order):
    stages = enumerate(((300, "P"), (310, "F"), (100, "C")))
    sent = [
        report(clock.now + timedelta(minutes=n), (value, "202603020800", status, "202603020900"))
        for n, (value, status) in stages
    ]
    for receipt in receive(store, *(sent[n] for n in order)):
        replay(store, OPERATOR, receipt.message, None, None)
    assert values(store, "1001") == ["100"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("F", "202603021157+0000"), ("C", "20260302")),
        (("P", None), ("F", "202603021159+0000")),
        (("F", "207203021200+0000"), ("C", "202603021201+0000")),
    ],
    ids=["a bare date", "no issue time", "a wrong clock"],
)
def test_the_newer_result_is_not_taken_for_a_late_one(store, clock, first, second):
    receive(store, report(clock.now, (100, "202603020800", *first)))
    clock.advance(minutes=1)
    receive(store, report(clock.now, (500, "202603020800", *second)))
    assert values(store, "1001") == ["500"]


def drug_statuses(store):
    return {
        each["medicationCodeableConcept"]["text"]: each["status"]
        for each in resources(store, "1001", "MedicationRequest")
    }


@pytest.mark.parametrize(
    "stop", ["ORC|DC|P1\rRXE||2^Warfarin^L", "ORC|DC||F2\rRXE||2^Warfarin^L", "ORC|DC||F2", "ORC|DC|P1|F2"]
)
def test_one_of_two_drugs_is_stopped_by_either_number(store, clock, stop):
    receive(
        store, hl7("RDE^O11", clock.now, pid(), "ORC|NW|P1|F1\rRXE||1^Amlodipine^L", "ORC|NW|P1|F2\rRXE||2^Warfarin^L")
    )
    receive(store, hl7("RDE^O11", clock.now + timedelta(hours=1), pid(), stop))
    assert drug_statuses(store) == {"Amlodipine": "active", "Warfarin": "stopped"}


def test_a_cancellation_that_overtakes_its_order_says_so_and_can_be_replayed(store, clock):
    (early,) = receive(store, hl7("RDE^O11", clock.now + timedelta(hours=1), pid(), "ORC|DC|P1"))
    assert "the chart lacks" in rows(store, Message)[0].problem
    receive(store, hl7("RDE^O11", clock.now, pid(), "ORC|NW|P1\rRXE||2^Warfarin^L"))
    replay(store, OPERATOR, early.message, None, None)
    assert (drug_statuses(store), {message.problem for message in rows(store, Message)}) == (
        {"Warfarin": "stopped"},
        {""},
    )


def test_an_appointment_is_found_once_it_has_a_second_number(store, clock):
    timing = f"{'|' * 9}^^^202603100900^202603100930"
    receive(
        store,
        hl7("SIU^S12", clock.now, f"SCH|P1|{timing}", pid()),
        hl7("SIU^S15", clock.now, f"SCH|P1|F1{timing}", pid()),
    )
    assert [each["status"] for each in resources(store, "1001", "Appointment")] == ["cancelled"]


def test_a_discharge_that_overtakes_its_admission_still_learns_when_it_began(store, clock):
    receive(store, hl7("ADT^A03", clock.now + timedelta(hours=5), pid(), VISIT))
    receive(store, hl7("ADT^A01", clock.now, pid(), f"{VISIT}{'|' * 25}202603021100+0000"))
    (stay,) = resources(store, "1001", "Encounter")
    assert (stay["status"], stay["period"]["start"]) == ("finished", "2026-03-02T11:00:00+00:00")


@pytest.mark.parametrize("event", ["A04", "A28"])
def test_a_number_taken_from_a_chart_can_be_given_to_someone_else(store, clock, event):
    receive(store, oru(clock.now, "4.1"), merge(clock.now, "2001", "1001", "A47"), oru(clock.now, "4.2", order="F2"))
    stranger = pid(born="19900101")
    receive(
        store, hl7(f"ADT^{event}", clock.now, stranger), oru(clock.now, "5.5", order="F3", patient_segment=stranger)
    )
    by_birth = {chart.birth_date: values(store, chart.id) for chart in charts(store)}
    assert by_birth == {"1950-04-05": ["4.1", "4.2"], "1990-01-01": ["5.5"]}


def test_a_visit_moved_there_and_back_is_whole_again(store, clock):
    receive(
        store,
        hl7("ADT^A01", clock.now, pid("1002"), VISIT),
        oru(clock.now, "4.2", patient_segment=f"{pid('1002')}\r{VISIT}"),
    )
    for right, wrong in (("1001", "1002"), ("1002", "1001")):
        receive(store, merge(clock.now, right, wrong, "A45"))
    assert (values(store, "1001"), values(store, "1002")) == ([], ["4.2"])
    assert [each["status"] for each in resources(store, "1002", "Encounter")] == ["in-progress"]
    assert list(Audit(store).problems()) == []


def test_parted_charts_give_back_each_others_numbers(store, clock, two_charts):
    both = pid(numbers="1001^^^&2.999.1&ISO^MR~1002^^^&2.999.1&ISO^MR")
    receive(store, hl7("ADT^A40", clock.now, both, "MRG|1002^^^&2.999.1&ISO^MR"))
    unmerge(store, OPERATOR, find_chart(store, "1001"))
    assert (values(store, "1001"), values(store, "1002")) == (["4.1"], ["4.2"])


@pytest.mark.parametrize("start", ["pid", "\ufeffPID"])
def test_a_mangled_pid_does_not_give_its_results_to_the_patient_before(store, clock, start):
    second = start + pid("1002")[3:]
    receive(store, hl7("ORU^R01", clock.now, pid(), panel(90, ""), "NTE|1||Fasting", second, panel(190, "")))
    assert (values(store, "1001"), values(store, "1002")) == (["90"], ["190"])


def test_two_people_with_one_number_in_one_message_are_held(store, clock):
    message = hl7("ORU^R01", clock.now, pid(), panel(90, ""), pid(born="19900101"), panel(190, ""))
    assert receive(store, message)[0].state == "held"
