from datetime import timedelta

import pytest

from connectors.contracts import paragraph
from gateway.access.policy import Principal, Refused
from gateway.demo import resources
from gateway.review.approving import Approval, approve, close, reject
from gateway.store.pages import append_page, writing_of
from gateway.store.records import Records
from gateway.store.tables import Run
from skills.contract import Writing
from skills.entries import TreatmentChange
from tests.samples import CLINICIAN, OPERATOR, rows
from tests.skills.charts import ago, creatinine, observation, order
from tests.workflows.staging import DAILY, happen, raised, text_of, titles


def report(stage, *reasons, medicine=0):
    """A dose a day, taken unless a reason is given. Then the daily run."""
    taken = stage.medicines[medicine]
    for reason in reasons:
        stage.clock.advance(hours=1)
        stage.report_dose(taken, reason)
        stage.clock.advance(hours=23)
    happen(stage, stage.enrol)


def prescribe(stage, drug):
    happen(stage, stage.send, sent := resources.order(drug, stage.clock.now, "A prescriber"))
    return sent


@pytest.mark.parametrize(
    ("reason", "others", "agent", "advice"),
    [
        ("I forgot", 0, "clinician-agent", "pill organiser"),
        ("", 0, "clinician-agent", "call the patient"),
        ("makes me dizzy", 0, "pharmacist-agent", "prescriber review"),
        ("Ran out", 0, "pharmacist-agent", "arrange a supply"),
        ("I forgot", 4, "pharmacist-agent", "pill organiser"),
    ],
)
def test_the_reason_decides_who_revises_the_plan_and_how(stage_for, reason, others, agent, advice):
    report(stage := stage_for(*(order(f"drug {name}", **DAILY) for name in "abcde"[: others + 1])), reason, reason)
    (proposal,) = stage.pages("proposals")
    assert (proposal.writer, advice in text_of(proposal)) == (agent, True)


def test_one_miss_is_only_flagged_and_silence_is_never_called_a_miss(stage_for):
    report(once := stage_for(order("warfarin", **DAILY)), None, "forgot", None)
    assert raised(once) == ["Missed dose: warfarin"]
    report(silent := stage_for(order("warfarin", **DAILY)), None)
    silent.wait(days=3)
    assert titles(silent, "alerts") == ["warfarin: 3 unreported days"]


def test_a_revision_has_no_effect_until_it_is_approved_nor_once_it_is_cancelled(ward, stage_for):
    report(stage := stage_for(order("warfarin", **DAILY)), "forgot", "forgot")
    (proposal,) = stage.pages("proposals")
    with pytest.raises(Refused):
        approve(
            ward, Principal("clinician-agent", "clinician-agent", stage.chart), "proposals", proposal.id, Approval()
        )
    assert stage.pages("schedules") == []
    stage.approve("medication")
    assert len(titles(stage, "schedules", "current")) == 1
    happen(stage, close, ward, CLINICIAN, "proposals", proposal.id)
    assert titles(stage, "schedules", "current") == []
    assert text_of(stage.pages("plans")[0]).startswith("Not in effect: cancelled by Dr Tester")


def test_a_rejected_revision_is_not_proposed_again(ward, stage_for):
    report(stage := stage_for(order("warfarin", **DAILY)), "forgot", "forgot")
    happen(stage, reject, ward, CLINICIAN, "proposals", stage.pages("proposals")[0].id)
    report(stage, "forgot")
    assert [page.status for page in stage.pages("proposals")] == ["rejected"]


def test_a_change_that_the_approver_could_not_read_is_not_followed(ward, stage_for):
    stage = stage_for(warfarin := order("warfarin", **DAILY))
    hidden = TreatmentChange("Hold warfarin.", (warfarin["id"],), (warfarin["id"],))
    page = Writing("proposals", "A visit", (paragraph("See her soon."),), key="visit", entry=hidden)
    writer = Principal("clinician-agent", "clinician-agent", stage.chart)
    ward.write(lambda transaction: append_page(transaction, writer, stage.chart, page, ""))
    stage.approve("visit")
    report(stage, "forgot", "forgot")
    assert titles(stage, "alerts") == ["warfarin: 2 missed doses"]


@pytest.mark.parametrize(
    ("history", "new", "raiser", "statement"),
    [
        ([order("ramipril 5 MG")], "everolimus 10 MG", "cardiology-agent", "Hold ramipril 5 MG"),
        ([order("sirolimus 1 MG")], "enalapril 5 MG", "nephrology-agent", "Hold enalapril 5 MG"),
        ([order("simvastatin 40 MG")], "clarithromycin 500 MG", "cardiology-agent", "Hold simvastatin 40 MG"),
        ([order("phenelzine 15 MG")], "sertraline 50 MG", "pharmacist-agent", "Hold sertraline 50 MG"),
        ([order("losartan 50 MG")], "spironolactone 25 MG", "cardiology-agent", "Monitor. This finding alone"),
        ([creatinine("2.6", days=5)], "metformin 500 MG", "nephrology-agent", "Hold metformin 500 MG"),
        (
            [observation("2823-3", "5.7", "mmol/L", ago(days=9))],
            "lisinopril 5 MG",
            "nephrology-agent",
            "Hold lisinopril",
        ),
    ],
)
def test_other_drugs_and_other_specialists(stage_for, history, new, raiser, statement):
    prescribe(stage := stage_for(*history), new)
    (proposal,) = stage.pages("proposals")
    assert text_of(proposal).startswith(statement)
    assert raiser in [
        page.writer
        for page in stage.pages("consults")
        if writing_of(proposal).entry.statement.rpartition(": ")[2] in text_of(page)
    ]


def test_an_advisory_an_unknown_drug_and_old_orders_raise_nothing(ward, stage_for):
    stage_for(order("everolimus"), order("lisinopril"))
    assert rows(ward, Run) == []
    stage = stage_for(order("cisplatin"))
    for drug in ("losartan 50 MG", "amlodipine 5 MG"):
        prescribe(stage, drug)
    assert raised(stage) == []
    assert any("monitor creatinine" in text_of(page) for page in stage.pages("consults"))


def test_a_conflict_is_withdrawn_when_its_order_is_stopped(stage_for):
    lisinopril = prescribe(stage := stage_for(order("everolimus")), "lisinopril")
    happen(stage, stage.send, lisinopril | {"status": "stopped"})
    assert {page.status for page in (*stage.pages("plans"), *stage.pages("proposals"))} == {"withdrawn"}


def test_a_held_drug_is_not_missed_and_taking_it_is_raised(stage_for, clock):
    everolimus = resources.order("everolimus", clock.now - timedelta(days=30), "Oncology")
    (stage := stage_for()).send(everolimus)
    prescribe(stage, "lisinopril")
    stage.approve("conflict")
    report(stage, "told to stop", "told to stop")
    assert stage.pages("adherence") == []
    happen(stage, stage.send, everolimus | {"status": "completed"})
    prescribe(stage, "everolimus")
    (conflict,) = (page for page in stage.pages("plans") if page.key.startswith("conflict"))
    assert text_of(conflict).startswith("In effect")
    clock.advance(hours=1)
    happen(stage, stage.report_dose, next(each for each in stage.medicines if each.drug == "lisinopril"))
    assert titles(stage, "alerts") == titles(stage, "escalations") == ["lisinopril: taken while on hold"]


def test_one_dose_missed_for_an_alarming_reason_is_escalated_once_without_enrolment(stage_for):
    stage = stage_for(order("lisinopril", **DAILY))
    for reason in ("My throat is swelling", "forgot"):
        stage.clock.advance(hours=1)
        happen(stage, stage.report_dose, stage.medicines[0], reason)
    assert titles(stage, "escalations") == ["lisinopril: a possible serious reaction"]


@pytest.mark.parametrize("is_live", [True, False])
def test_the_other_half_of_a_conflict_may_come_later(stage_for, clock, is_live):
    prescribe(stage := stage_for(), "lisinopril")
    everolimus = resources.order("everolimus", clock.now - timedelta(days=90), "Oncology")
    for status, waiting in (("active", 1), ("stopped", 0), ("active", 1)):
        happen(stage, stage.send, everolimus | {"status": status}, is_live=is_live)
        assert len(titles(stage, "proposals", "draft")) == waiting


def test_a_high_potassium_in_the_days_after_a_new_order_is_a_conflict(stage_for, clock):
    prescribe(stage := stage_for(), "lisinopril")
    clock.advance(days=8)
    happen(stage, stage.send, *resources.results(clock.now, potassium=5.9))
    assert titles(stage, "proposals") == ["Reconciled plan: high potassium with lisinopril"]


def test_a_merge_that_brings_two_drugs_together_is_noticed(ward, stage_for):
    one, other = stage_for(order("everolimus")), stage_for()
    prescribe(other, "lisinopril")

    def merge(transaction):
        records = Records(transaction)
        records.link(OPERATOR, records.in_chart(other.chart), one.chart, "merge")

    for stage in (one, other):
        stage.enrol()
    happen(one, ward.write, merge)
    assert titles(one, "proposals") == ["Reconciled plan: everolimus with lisinopril"]
    assert len(rows(ward, Run, document="enrolments", role="patient-agent")) == 1
