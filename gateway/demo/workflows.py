"""The paper's six workflows. Each can also be played with the patient staying well, when nothing is raised."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from fhir_mapping.errors import ChartgateError
from gateway.demo.resources import emergency_visit, order, results
from gateway.demo.stage import Stage
from skills.arithmetic.limits import ADULT_YEARS


class Workflow(NamedTuple):
    play: Callable[[Stage, bool], None]
    """Its second argument is whether the patient stays well."""
    lasts: timedelta
    fixture: str
    """The patient that it is played on unless another is named."""


def follow_up(stage: Stage, is_stable: bool) -> None:
    _needs_an_adult(stage)
    with stage.scene("The patient goes home with a blood pressure cuff, and is enrolled."):
        stage.enrol()
    rising = [(128, 80), (136, 83), (143, 86), (151, 90), (158, 93)]
    for systolic, diastolic in [(126, 79), (122, 77), (129, 81), (124, 78), (127, 80)] if is_stable else rising:
        with stage.scene(f"The cuff reads {systolic}/{diastolic}."):
            stage.wear("home cuff", {"systolic_pressure": [systolic], "diastolic_pressure": [diastolic]})
            stage.wait(days=1)
    stage.show("drafts", "follow-up")
    stage.show("proposals", "follow-up")


def triage(stage: Stage, is_stable: bool) -> None:
    complaint = "Prescription refill" if is_stable else "Chest pain for two hours"
    with stage.scene(f'The emergency department registers the patient: "{complaint}".'):
        if not is_stable:
            stage.report_symptom("Pressure in my chest, into the left arm", 8)
        stage.send(emergency_visit(complaint, stage.clock.now))
    stage.wait(minutes=5)
    with stage.scene("A nurse charts the vital signs."):
        stage.send(
            *results(stage.clock.now, pulse=76 if is_stable else 108, respirations=18, saturation=96, systolic=138)
        )
    stage.show("triage")


def emergency(stage: Stage, is_stable: bool) -> None:
    readings = [97, 96, 91, 96, 97, 97, 96] if is_stable else [93, 84, 83, 82, 82, 81, 81, 80]
    with stage.scene(f"At home, the oximeter reads {', '.join(map(str, readings))}%, a minute apart."):
        stage.wear("oximeter", {"oxygen_saturation": readings, "heart_rate": [74 if is_stable else 118]})
    stage.show("responses")
    stage.show_timeline()


def adherence(stage: Stage, is_stable: bool) -> None:
    if not (medicines := stage.medicines):
        raise ChartgateError("the patient", "this workflow needs someone with a regular medicine")
    medicine = medicines[0]
    with stage.scene(f"The patient is enrolled, and will report each dose of {medicine.drug}."):
        stage.enrol()
    for reason in [None] * 3 if is_stable else [None, "forgot", "forgot again"]:
        with stage.scene(f'The patient reports a missed dose: "{reason}".' if reason else "The patient takes it."):
            stage.report_dose(medicine, reason)
            stage.wait(days=1)
    stage.show("proposals", "medication")
    stage.approve("medication")
    with stage.scene("The patient takes it."):
        stage.report_dose(medicine)
        stage.wait(days=1)
    stage.show("schedules")


def prevention(stage: Stage, is_stable: bool) -> None:
    _needs_an_adult(stage)
    for creatinine in [0.8, 0.82, 0.79, 0.81, 0.8] if is_stable else [1.1, 1.3, 1.5, 1.75, 2.0]:
        stage.clock.now += timedelta(weeks=13)
        with stage.scene(f"The laboratory reports a creatinine of {creatinine} mg/dL. It is not critical."):
            stage.send(*results(stage.clock.now, creatinine=creatinine))
    with stage.scene("The patient is enrolled, and the weekly look back runs."):
        stage.enrol()
    stage.show("plans", "prevention: kidney")
    for _ in range(2):
        with stage.scene("The patient's scales report a weight, and half a day passes."):
            stage.wear("scales", {"weight": [82]})
            stage.wait(hours=12)


def specialists(stage: Stage, is_stable: bool) -> None:
    with stage.scene("Oncology has had the patient on everolimus for a month. The laboratory results are recent."):
        stage.send(
            order("everolimus 10 MG Oral Tablet", stage.clock.now - timedelta(days=30), "Oncology"), is_live=False
        )
        stage.send(*results(stage.clock.now - timedelta(days=3), creatinine=1.0, potassium=4.4), is_live=False)
    drug = "atorvastatin 20 MG Oral Tablet" if is_stable else "lisinopril 10 MG Oral Tablet"
    with stage.scene(f"Cardiology orders {drug}."):
        stage.send(order(drug, stage.clock.now, "Cardiology"))
    stage.show("proposals", "conflict")
    stage.wait(minutes=20)
    stage.approve("conflict")


def _needs_an_adult(stage: Stage) -> None:
    if stage.patient.is_under(ADULT_YEARS) or not stage.patient.sex:
        raise ChartgateError("the patient", "this workflow needs an adult whose sex is recorded")


WORKFLOWS = {
    "follow-up": Workflow(follow_up, timedelta(days=5), "migraine"),
    "triage": Workflow(triage, timedelta(minutes=5), "diabetes"),
    "emergency": Workflow(emergency, timedelta(0), "diabetes"),
    "adherence": Workflow(adherence, timedelta(days=4), "diabetes"),
    "prevention": Workflow(prevention, timedelta(weeks=65, days=1), "migraine"),
    "specialists": Workflow(specialists, timedelta(minutes=20), "young-adult"),
}
