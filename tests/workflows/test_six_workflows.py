"""The demo's six workflows, each beside a patient who stays well: in one process, and on PostgreSQL and Redis."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from sqlmodel import select

from gateway.agents.delivery import celery_app, deliver_runs
from gateway.agents.runs import work_off
from gateway.agents.schedules import list_enrolments, stop_monitoring
from gateway.demo import workflows
from gateway.demo.playing import SETTINGS, verified
from gateway.review.timeline import timeline
from gateway.store.pages import writing_of
from gateway.store.slices import Window
from gateway.store.store import Store
from gateway.store.tables import Event, Run
from tests.samples import OPERATOR, rows
from tests.skills.charts import order
from tests.workflows.staging import DAILY, admit, causes, history, raised, text_of, titles


def follow_up(stage):
    (note,), (booking,) = stage.pages("drafts"), stage.pages("appointments")
    assert len([title for title in titles(stage, "monitoring") if "no data" not in title]) == 5
    assert "Systolic pressure, rising over 5 days measured: 128 on" in text_of(note)
    assert writing_of(booking).entry.start.isoformat()[10:] == "T09:00:00+00:00"
    assert causes(stage, booking)[1:] == [
        ("patient-agent", "monitoring"),
        ("clinician-agent", "plans"),
        ("scheduling-agent", "appointments"),
    ]


def triage(stage):
    (entry,) = stage.pages("triage")
    assert (entry.priority, writing_of(entry).entry.level) == ("urgent", 2)
    steps = [(each.writer, writing_of(each).entry.state) for each in history(stage, entry)]
    assert steps == [
        ("triage-agent", "waiting"),
        ("clinician-agent", "referred"),
        ("cardiology-agent", "accepted"),
        ("triage-agent", "accepted"),
    ]
    assert all(said in text_of(entry) for said in ("left arm, 8 out of 10", "Pulse 108", "metformin"))


def emergency(stage):
    (alert,), (escalation,), (plan,), (code,) = map(stage.pages, ("alerts", "escalations", "responses", "codes"))
    (run,) = [run for run in rows(stage.store, Run, role="responder-agent") if run.cause == escalation.event]
    assert causes(stage, alert)[:-1] == causes(stage, escalation)[:-1]
    assert (alert.priority, run.queue, code.key) == ("emergency", "emergency", "home response")
    assert "Oxygen saturation 80 %" in text_of(plan)
    deeds = reversed(timeline(stage.store, OPERATOR, stage.chart, Window()).items)
    told = [deed.document for deed in deeds if deed.is_agent and deed.document != "drafts"]
    assert told == ["alerts", "escalations", "responses", "codes"]


def adherence(stage):
    flags, (alert,), (plan,) = stage.pages("adherence"), stage.pages("alerts"), stage.pages("plans")
    assert len(flags) == 2
    assert flags[0].at < alert.at
    assert [text_of(each).partition(":")[0].partition(".")[0] for each in history(stage, plan)] == [
        "Proposed",
        "In effect",
    ]
    assert causes(stage, stage.pages("schedules")[0])[-2:] == [
        ("clinician", "proposals"),
        ("patient-agent", "schedules"),
    ]
    assert hours_between_last_runs(stage) == 12


def prevention(stage):
    (plan,) = stage.pages("plans")
    assert (
        titles(stage, "risks")
        == titles(stage, "population")
        == ["Falling kidney function, severely reduced kidney function"]
    )
    assert titles(stage, "proposals", "draft") == ["Proposed referral: nephrology"]
    assert "Refer to nephrology" in text_of(plan)
    assert rows(stage.store, Event, role="care-manager-agent", action="read", document="guidelines", page="kidney")
    assert hours_between_last_runs(stage) == 12


def specialists(stage):
    (proposal,), (_, plan) = stage.pages("proposals"), stage.pages("plans")
    assert sorted(page.writer for page in stage.pages("consults")) == ["nephrology-agent", "oncology-agent"]
    assert text_of(proposal).startswith("Hold lisinopril 10 MG Oral Tablet")
    assert all(said in text_of(proposal) for said in ("angioedema", "eGFR", "Potassium 4.4"))
    conflict, reconciled, *_, approved = history(stage, plan)
    assert (conflict.writer, writing_of(conflict).title) == ("oncology-agent", "Conflict: everolimus with lisinopril")
    assert (reconciled.writer, text_of(reconciled)[:9]) == ("coordinator-agent", "Proposed.")
    assert text_of(approved).startswith("In effect: approved by the demo's clinician")


CHECKS = [follow_up, triage, emergency, adherence, prevention, specialists]


def hours_between_last_runs(stage):
    scheduled = rows(stage.store, Event, action="schedule", record=stage.chart, page="patient-agent")
    before, last = (datetime.fromisoformat(at) for at in sorted(event.at for event in scheduled)[-2:])
    return (last - before) / timedelta(hours=1)


def play(check, store, clock, work, is_stable):
    stage = admit(store, clock, work, order("metformin 500 MG Oral Tablet", **DAILY))
    getattr(workflows, check.__name__)(stage, is_stable)
    if list_enrolments(store, OPERATOR, stage.chart):
        stop_monitoring(store, OPERATOR, stage.chart)
    return stage


@pytest.mark.parametrize("check", CHECKS)
def test_a_workflow_beside_a_patient_for_whom_nothing_is_raised(check, ward, clock, sandbox):
    work = partial(work_off, ward, sandbox)
    control = play(check, ward, clock, work, is_stable=True)
    check(play(check, ward, clock, work, is_stable=False))
    assert raised(control) == titles(control, "risks") == titles(control, "schedules") == []
    assert all(page.priority == "routine" for page in (*control.pages("triage"), *control.pages("plans")))
    assert {run.state for run in rows(ward, Run)} == {"done"}
    assert "verifies" in verified(ward)


def test_all_six_on_postgresql_with_workers_on_redis(postgresql_url, redis_url, home, clock, sandbox, monkeypatch):
    monkeypatch.setenv("CHARTGATE_DATABASE_URL", postgresql_url)
    monkeypatch.setenv("CHARTGATE_BROKER_URL", redis_url)
    home.settings_file.write_text(f'time_zone = "UTC"\n{SETTINGS}')
    with Store(home, clock) as store, workers(store, clock, home.path.parent / "clock") as work:
        for check in CHECKS:
            check(play(check, store, clock, work, is_stable=False))
        assert "verifies" in verified(store)


def is_busy(store):
    with store.database.snapshot() as session:
        return session.exec(select(Run.id).where(Run.state != "done")).first()


@contextmanager
def workers(store, clock, clock_file):
    def set_their_clock():
        clock_file.with_suffix(".new").write_text(clock.now.isoformat())
        clock_file.with_suffix(".new").replace(clock_file)

    def work():
        set_their_clock()
        deadline = time.monotonic() + 60
        while is_busy(store):
            assert time.monotonic() < deadline
            deliver_runs(store, app)
            time.sleep(0.02)

    set_their_clock()
    with ExitStack() as stack:
        app = stack.enter_context(celery_app(store))
        for queue in ("emergency", "general", "general"):
            command = [sys.executable, "-m", "tests.workflows.clocked_worker", queue, clock_file]
            process = stack.enter_context(subprocess.Popen(command, cwd=Path(__file__).parents[2]))
            stack.callback(process.kill)
        yield work
