from contextlib import contextmanager
from datetime import timedelta

import pytest

from gateway.agents.last_resort import raise_overdue
from gateway.agents.run_log import list_runs, retry_run, show_run
from gateway.agents.runs import MAX_FAILURES, carry_out, take_deliveries
from gateway.review.approving import close
from gateway.store.tables import AuthoredPage, Event, Run
from tests.samples import (
    CLINICIAN,
    OPERATOR,
    alerts,
    load,
    notes,
    oru,
    patient,
    pid,
    potassium,
    receive,
    rows,
    run_agents,
)
from tests.skills.charts import vitals


class Interrupted:
    """A sandbox during whose run something else happens."""

    def __init__(self, sandbox, meanwhile):
        self.sandbox, self.limits, self.meanwhile = sandbox, sandbox.limits, meanwhile

    def declaration(self, skill):
        return self.sandbox.declaration(skill)

    @contextmanager
    def process(self, role):
        with self.sandbox.process(role) as process:
            yield process
        self.meanwhile()


def die():
    raise SystemExit


def raised(store):
    return [(alert.page.priority, alert.writing.title, alert.page.writer) for alert in alerts(store)]


def test_a_critical_result_leads_to_a_note_by_a_chain_of_causes(store, clock, sandbox):
    receive(store, oru(clock.now))
    run_agents(store, sandbox)
    assert raised(store) == [("emergency", "Critical potassium: 6.8 mmol/L", "patient-agent")]
    events = {event.id: event for event in rows(store, Event)}
    chain = [events[notes(store)[0].page.event]]
    while chain[-1].cause:
        chain.append(events[chain[-1].cause])
    assert [event.document for event in chain] == ["drafts", "escalations", "labs", "messages"]


def test_a_note_says_what_the_chart_lacks(store, clock, sandbox):
    receive(store, oru(clock.now))
    run_agents(store, sandbox)
    note = " ".join(line.text for line in notes(store)[0].writing.lines)
    assert "holds no creatinine result" in note
    assert "does not show that none is taken" in note


def test_normal_and_old_results_wake_nobody(store, clock):
    load(store, patient(), potassium(value="7.5", at="2015-06-01T08:00:00Z"))
    receive(store, oru(clock.now, "4.0"), oru(clock.now - timedelta(days=900), "7.2", order="F2"))
    assert rows(store, Run) == []


@pytest.mark.parametrize("who", [patient(deceasedBoolean=True), patient(born="2020-01-01")])
def test_the_agent_knows_what_the_screen_does_not(store, clock, sandbox, who):
    load(store, who, potassium(value="6.3", at=clock.now.isoformat()))
    run_agents(store, sandbox)
    assert ([run.state for run in rows(store, Run)], raised(store)) == (["done"], [])


def test_one_episode_is_one_alert_and_one_draft_until_it_is_resolved(store, clock, sandbox):
    first = oru(clock.now)
    receive(store, first, first, oru(clock.now, "7.3", order="F2"))
    run_agents(store, sandbox)
    ((alert,), (note,)) = alerts(store), notes(store)
    assert (len(alert.writing.lines), note.writing.title) == (2, "Critical potassium: 7.3 mmol/L")
    close(store, CLINICIAN, "alerts", alert.page.id)
    receive(store, oru(clock.now, "7.0", order="F3"))
    run_agents(store, sandbox)
    assert [later.page.id != alert.page.id for later in alerts(store)] == [True]


def test_the_most_urgent_run_is_delivered_first(store, clock):
    late = clock.now - timedelta(days=2)
    receive(store, *(oru(late, patient_segment=pid(f"2{number}")) for number in range(9)), oru(clock.now))
    assert [run.rank for run in take_deliveries(store)] == [0, 1, 1, 1]


def test_a_run_delivered_twice_acts_once(store, clock, sandbox):
    receive(store, oru(clock.now))
    (run,) = take_deliveries(store)
    for _ in range(2):
        carry_out(store, sandbox, run.id)
    assert len(rows(store, AuthoredPage, document="escalations")) == 1


def test_a_lost_delivery_and_a_dead_workers_run_start_again_within_15_seconds(store, clock, sandbox):
    receive(store, oru(clock.now))
    assert (len(take_deliveries(store)), take_deliveries(store)) == (1, [])
    clock.advance(seconds=14)
    (run,) = take_deliveries(store)
    with pytest.raises(SystemExit):
        carry_out(store, Interrupted(sandbox, die), run.id)
    assert raised(store) == []
    clock.advance(seconds=14)
    run_agents(store, sandbox)
    assert len(raised(store)) == 1


def test_a_run_that_lost_its_lease_writes_nothing(store, clock, sandbox):
    receive(store, oru(clock.now))
    (run,) = take_deliveries(store)
    carry_out(store, Interrupted(sandbox, lambda: (clock.advance(seconds=14), take_deliveries(store))), run.id)
    assert raised(store) == []


def test_a_run_whose_document_changed_meanwhile_runs_again(store, clock, sandbox):
    load(store, patient(), *vitals(clock.now, breaths=30, pulse=140, systolic=85))
    receive(store, oru(clock.now))
    first, second = take_deliveries(store)
    carry_out(store, Interrupted(sandbox, lambda: carry_out(store, sandbox, second.id)), first.id)
    assert rows(store, Run, id=first.id)[0].state == "waiting"
    run_agents(store, sandbox)
    assert len(alerts(store)) == 2


def test_one_documents_events_are_taken_one_at_a_time_and_in_order(store, clock, sandbox):
    for number in range(3):
        receive(store, oru(clock.now, order=f"F{number}"))
    for expected in sorted(run.id for run in rows(store, Run)):
        delivered = [run.id for run in take_deliveries(store) if run.document == "labs"]
        assert (delivered, take_deliveries(store)) == ([expected], [])
        carry_out(store, sandbox, expected)


def test_a_parked_run_blocks_nothing_and_can_be_tried_again(store, clock, sandbox):
    receive(store, oru(clock.now))
    for _ in range(MAX_FAILURES):
        run_agents(store, Interrupted(sandbox, lambda: 1 / 0))
        clock.advance(seconds=2)
    receive(store, oru(clock.now, "7.3", order="F2"))
    run_agents(store, sandbox)
    (parked,) = list_runs(store, OPERATOR, state="parked")
    assert [len(alert.writing.lines) for alert in alerts(store)] == [1]
    retry_run(store, OPERATOR, parked.id)
    run_agents(store, sandbox)
    assert [len(alert.writing.lines) for alert in alerts(store)] == [2]
    steps = [(step.action, step.subject) for step in show_run(store, OPERATOR, parked.id).steps]
    assert steps == [("skill", "escalate_critical_results"), ("write", "alerts")]


def test_a_run_that_keeps_failing_is_parked_and_the_gateway_raises_its_result(store, clock, sandbox):
    receive(store, oru(clock.now))
    for _ in range(MAX_FAILURES):
        run_agents(store, Interrupted(sandbox, lambda: 1 / 0))
        clock.advance(seconds=9)
    raise_overdue(store)
    assert ([run.state for run in rows(store, Run)], raised(store)) == (["parked"], [])
    clock.advance(seconds=3)
    raise_overdue(store)
    assert raised(store) == [("emergency", "Critical potassium: 6.8 mmol/L", "gateway")]


def test_a_run_that_the_gateway_cannot_stand_in_for_holds_up_no_other(store, clock):
    receive(store, oru(clock.now), oru(clock.now, "7.3", patient_segment=pid("2")))
    first = min(rows(store, Run), key=lambda run: run.id)
    store.write(lambda transaction: setattr(transaction.session.get_one(Run, first.id), "cause", "no such event"))
    raise_overdue(store, patience=timedelta(0))
    assert (rows(store, Run, id=first.id)[0].state, len(raised(store))) == ("waiting", 1)


@pytest.mark.parametrize("patient_segment", [pid(born="19990101"), "PID|1", "ZZZ|no patient at all"])
def test_a_critical_result_that_reaches_no_chart_is_still_raised_once(store, clock, patient_segment):
    load(store, patient())
    message = oru(clock.now, patient_segment=patient_segment)
    receipt, *_ = receive(store, message, message, oru(clock.now, "4.0", patient_segment=patient_segment))
    (alert,) = alerts(store)
    assert (alert.chart, alert.page.priority) == (None, "emergency")
    assert receipt.message in alert.writing.title
