import pytest

from gateway.agents.runs import work_off
from gateway.demo.resources import emergency_visit, results
from gateway.review.approving import close, reject
from gateway.store.store import Store
from tests.samples import CLINICIAN, text
from tests.skills.charts import ago, creatinine, observation, order, pressure, problem
from tests.workflows.staging import admit, happen, raised, text_of, titles


def creatinines(*values, apart=90):
    return [creatinine(str(value), days=2 + apart * back) for back, value in enumerate(reversed(values))]


DECLINE = creatinines(1.1, 1.3, 1.5, 1.75, 2.0)


@pytest.mark.parametrize(
    ("history", "risk", "is_raised"),
    [
        (creatinines(2.6, 2.5, 2.6), "Severely reduced kidney function", True),
        (creatinines(0.9, 1.6, 2.2, 2.9, apart=10), "Sudden fall in kidney function, with no recovery on record", True),
        (creatinines(0.7, 0.8, 0.85, 0.9, 1.0), "Falling kidney function", False),
        ([observation("4548-4", "9.0", "%", ago(days=40))], "Poorly controlled glucose", True),
        ([observation("4548-4", "8.9", "%", ago(days=40))], "Haemoglobin A1c above target", False),
        ([pressure(150, 95, ago(days=days)) for days in (9, 90)], "Stage 2 blood pressure", False),
        ([emergency_visit("Asthma", ago(days=30 * n)) for n in range(1, 5)], "Repeated emergency visits", True),
        (creatinines(1.3, 1.35, 1.28, 1.32, 1.3), None, False),
        (creatinines(0.9, 0.9, 2.6), None, False),
        ([*DECLINE, problem("Dependence on renal dialysis")], None, False),
        ([], None, False),
    ],
)
def test_what_is_a_risk_and_what_is_raised(stage_for, history, risk, is_raised):
    happen(stage := stage_for(*history), stage.enrol)
    assert titles(stage, "risks") == ([risk] if risk else [])
    assert bool(stage.pages("population")) == bool(stage.pages("plans")) == bool(raised(stage)) == is_raised


def test_the_sites_own_guideline_is_read_and_followed(home, clock, sandbox):
    home.settings_file.write_text(
        '[tables.guidelines.kidney]\ntitle = "Ours"\n'
        'steps = [{ text = "See the renal nurse.", refer_to = "renal nurse", monitor_every_hours = 8 }]'
    )
    with Store(home, clock) as store:
        stage = admit(store, clock, lambda: work_off(store, sandbox), *DECLINE, order("metformin 500 MG"))
        happen(stage, stage.enrol)
        assert "[kidney.md](kidney.md): Ours" in text(store, "/guidelines")
        assert "See the renal nurse. Monitor every 8 hours." in text(store, "/guidelines/kidney.md")
        assert titles(stage, "proposals") == ["Proposed referral: renal nurse"]
        assert titles(stage, "schedules") == ["Monitoring every 8 hours, while enrolled"]
        assert "Contraindicated, metformin" in text_of(stage.pages("plans")[0])


def test_what_a_clinician_has_dealt_with_does_not_return_the_next_week(ward, stage_for, clock):
    happen(stage := stage_for(*DECLINE), stage.enrol)
    reject(ward, CLINICIAN, "proposals", stage.pages("proposals")[0].id)
    happen(stage, close, ward, CLINICIAN, "population", stage.pages("population")[0].id)
    happen(stage, clock.advance, weeks=1)
    assert [page.status for document in ("population", "proposals") for page in stage.pages(document)] == [
        "resolved",
        "rejected",
    ]


def test_a_risk_ends_with_recovery_and_not_with_missing_results(stage_for, clock):
    happen(stage := stage_for(*DECLINE), stage.enrol)
    happen(stage, clock.advance, days=500)
    assert len(titles(stage, "risks", "current")) == len(titles(stage, "schedules", "current")) == 1
    stage.send(*results(clock.now, creatinine=0.9))
    happen(stage, clock.advance, weeks=1)
    assert {page.status for name in ("risks", "population", "plans", "schedules") for page in stage.pages(name)} == {
        "withdrawn"
    }
