from datetime import timedelta
from functools import partial

import pytest
from msgspec.structs import replace

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, Refused
from gateway.agents.host import run_skill
from gateway.agents.on_demand import begin
from gateway.agents.schedules import enrol, list_enrolments, start_due_runs, stop_monitoring
from gateway.agents.turn import Turn
from gateway.demo.resources import results
from gateway.memory.tree import read_path
from gateway.review.approving import close
from gateway.store.pages import append_page, current_page, revise_page, writing_of
from gateway.store.tables import Run
from skills.contract import Writing
from skills.entries import Monitoring, VisitRequest
from tests.samples import CLINICIAN, OPERATOR, rows
from tests.skills.charts import problem
from tests.workflows.staging import happen, raised, text_of, titles


def measure(stage, metric, values):
    """The days' readings are there before the agents first look."""
    for value in values:
        stage.wear("device", {metric: [value]})
        stage.clock.advance(days=1)
    happen(stage, stage.enrol)


def request_visit(stage, by_days=7, about="blood pressure"):
    entry = VisitRequest(about, stage.clock.now.date() + timedelta(days=by_days))
    writing = Writing("plans", "Visit requested", (), key=f"visit: {about}", entry=entry)
    writer = Principal("clinician-agent", "clinician-agent", stage.chart)
    stage.store.write(lambda transaction: append_page(transaction, writer, stage.chart, writing, ""))


@pytest.mark.parametrize(
    ("metric", "values", "expected"),
    [
        ("weight", [80, 80.6, 81.3, 81.9, 82.6], [("routine", "weight")]),
        ("oxygen_saturation", [97, 96, 95, 94, 93], [("routine", "oxygen saturation")]),
        ("systolic_pressure", [184, 186], [("urgent", "blood pressure")]),
        ("systolic_pressure", [174, 173, 175], [("routine", "blood pressure")]),
        ("oxygen_saturation", [96, 84], [("urgent", "oxygen saturation")]),
        ("glucose", [110, 45], [("urgent", "low glucose")]),
        ("systolic_pressure", [108, 113, 118, 123, 128], []),
        ("systolic_pressure", [158, 151, 143, 140, 136], []),
        ("systolic_pressure", [125, 124, 126, 125, 182], []),
        ("systolic_pressure", [128, 138, 148, 158], []),
    ],
)
def test_other_measures_and_values(stage_for, metric, values, expected):
    measure(stage := stage_for(), metric, values)
    assert [(page.priority, page.key.partition(": ")[2]) for page in stage.pages("drafts")] == expected


def test_pregnancy_lowers_the_urgent_pressure_and_children_are_not_judged_as_adults(stage_for):
    measure(pregnant := stage_for(problem("Normal pregnancy"), born="1996-01-01"), "systolic_pressure", [142, 145])
    measure(child := stage_for(born="2020-01-01"), "weight", [20, 21, 22, 23, 24])
    assert ([page.priority for page in pregnant.pages("drafts")], raised(child)) == (["urgent"], [])


def test_pressures_from_the_ehr_count_too(stage_for):
    stage = stage_for()
    stage.send(
        *(r for day in range(5) for r in results(stage.clock.now - timedelta(days=5 - day), systolic=130 + 8 * day))
    )
    happen(stage, stage.enrol)
    assert titles(stage, "drafts") == ["Follow-up: blood pressure"]


def test_one_rise_is_one_request_until_it_becomes_urgent(stage_for):
    measure(stage := stage_for(), "systolic_pressure", [128, 136, 143, 151, 158])
    for value, expected in ((165, "routine"), (182, "routine"), (185, "urgent")):
        stage.wear("device", {"systolic_pressure": [value]})
        stage.wait(days=1)
        assert [page.priority for page in stage.pages("drafts")] == [expected]
    assert [page.number for page in stage.pages("drafts")] == [2]
    assert len(stage.pages("appointments")) == 2


def test_two_patients_who_race_for_a_slot_get_one_each_and_see_only_their_own(ward, stage_for, sandbox):
    stages, turns = (stage_for(), stage_for()), []
    for stage in stages:
        request_visit(stage)
        turns.append(
            Turn(ward, "scheduling-agent", stage.chart, begin(ward, OPERATOR, "scheduling-agent", stage.chart, "test"))
        )
        run_skill(sandbox, turns[-1], "book_requested_visits")
    assert turns[0].writings[0].key == turns[1].writings[0].key
    assert [ward.write(turn.commit) for turn in turns] == [True, False]
    stages[1].wait()
    assert [page.key[-5:] for stage in stages for page in stage.pages("appointments")] == ["09:00", "09:20"]
    later = Turn(ward, "scheduling-agent", stages[1].chart, turns[1].cause.id)
    assert [page.key[-5:] for page in later.chart.open_pages("appointments")] == ["09:20"]
    for path in (f"{stages[0].chart}/appointments", f"{stages[1].chart}/labs"):
        with pytest.raises(Refused):
            read_path(ward, turns[1].principal, f"/patients/{path}")


def test_a_cancelled_slot_is_free_again_and_one_patient_is_not_booked_twice_at_once(ward, stage_for):
    first, second = stage_for(), stage_for()
    happen(first, request_visit, first)
    close(ward, CLINICIAN, "appointments", first.pages("appointments")[0].id)
    for about in ("weight", "pulse"):
        request_visit(second, about=about)
    second.wait()
    assert [page.key[-5:] for page in second.pages("appointments")] == ["09:00", "09:20"]


def test_with_no_slot_in_time_a_person_is_asked(stage_for):
    happen(stage := stage_for(), request_visit, stage, by_days=0)
    assert stage.pages("appointments") == []
    assert text_of(stage.pages("proposals")[0]).startswith("No slot is free by 2026-03-02")


def test_schedules_run_once_when_due_and_stop_with_the_enrolment(ward, stage_for, clock):
    stage, scheduled = stage_for(), partial(rows, ward, Run, document="enrolments")
    assert [enrol(ward, OPERATOR, stage.chart) for _ in range(2)] == [True, False]
    for hours, expected in ((0, 2), (0, 2), (23, 2), (1, 3), (24 * 30, 5)):
        clock.advance(hours=hours)
        stage.wait()
        assert len(scheduled()) == expected
    stop_monitoring(ward, OPERATOR, stage.chart)
    clock.advance(days=30)
    start_due_runs(ward)
    assert len(scheduled()) == 5
    with pytest.raises(ChartgateError, match="has died"):
        enrol(ward, OPERATOR, stage_for(deceasedBoolean=True).chart)


@pytest.mark.parametrize(("asked", "expected"), [(6, 6), (0.001, 1), (-5, 1), (1000, 24)])
def test_a_page_can_quicken_a_schedule_only_so_far_and_never_slow_it(ward, stage_for, asked, expected):
    (stage := stage_for()).enrol()
    page = Writing("schedules", "Schedule", (), key="patient-agent", entry=Monitoring(asked))
    writer = Principal("patient-agent", "patient-agent", stage.chart)
    ward.write(lambda transaction: append_page(transaction, writer, stage.chart, page, ""))
    assert list_enrolments(ward, OPERATOR)[0].every_hours["patient-agent"] == expected


def test_a_schedule_notices_that_every_sensor_has_stopped(stage_for):
    happen(stage := stage_for(), stage.wear, "watch", {"heart_rate": [70] * 200})
    stage.enrol()
    stage.wait(days=2)
    assert titles(stage, "alerts") == ["Sensor silent: heart rate"]
    assert "is not known" in text_of(stage.pages("monitoring")[-1])
    assert writing_of(stage.pages("monitoring")[-1]).entry is None


def test_a_cancelled_visit_says_so_and_the_next_high_reading_asks_again(ward, stage_for):
    measure(stage := stage_for(), "systolic_pressure", [184, 186])
    happen(stage, close, ward, CLINICIAN, "appointments", stage.pages("appointments")[0].id)
    stage.wait(days=1)
    assert (titles(stage, "plans"), titles(stage, "appointments", "booked")) == (
        ["Visit cancelled: blood pressure"],
        [],
    )
    stage.wear("device", {"systolic_pressure": [200]})
    stage.wait(days=1)
    assert titles(stage, "plans") == ["No slot is free by 2026-03-07: blood pressure"]


def test_an_agent_drafts_beside_a_clinicians_edit_and_never_over_it(ward, stage_for):
    measure(stage := stage_for(), "systolic_pressure", [165, 166, 165])
    (draft,) = stage.pages("drafts")
    edited = replace(writing_of(draft), title="Mine")
    ward.write(lambda t: revise_page(t, CLINICIAN, current_page(t.session, "drafts", draft.id), edited))
    for _ in range(2):
        stage.wear("device", {"systolic_pressure": [190]})
        stage.wait(days=1)
    assert titles(stage, "drafts", "draft") == ["Mine", "Follow-up: blood pressure"]
