"""The care manager turns a population-health alert into a plan, by the institution's guideline."""

from datetime import timedelta

from connectors.contracts import Demographics, LabConnector, Line, PharmacyConnector, heading, paragraph
from skills.assessment import Freshness
from skills.contract import Chart, Now, Writing, skill
from skills.entries import Monitoring, Risk
from skills.guidelines import Guideline
from skills.medications.checks import DrugReview, check_renal_dosing
from skills.proposals import Referral, propose_referral
from skills.tables import Tables
from skills.team.pages import decided_since, open_entries, withdrawn
from skills.team.risks import RISKS

_PREVENTION = "prevention: "


@skill(
    reads=("population", "risks", "guidelines", "plans", "proposals", "problems", "medications", "allergies"),
    writes=("plans", "proposals"),
)
def plan_prevention(
    chart: Chart, labs: LabConnector, pharmacy: PharmacyConnector, patient: Demographics, tables: Tables, now: Now
) -> None:
    """Plan for each population-health alert by its guideline, propose its referrals, and end the plan with the risk."""
    lately, at_risk = now - timedelta(days=tables[RISKS].quiet_days), {page.key for page in chart.open_pages("risks")}
    for plan in chart.open_pages("plans"):
        if plan.key.startswith(_PREVENTION) and plan.key.removeprefix(_PREVENTION) not in at_risk:
            chart.append(withdrawn(plan, "The record no longer shows the risk that this was for."))
    for alert, risk in open_entries(chart, "population", Risk):
        guideline = chart.guideline(risk.topic)
        dosing = check_renal_dosing.function(pharmacy, labs, patient, tables, now, Freshness())
        plan = _plan(alert, risk, guideline, _dosing_lines(dosing) if risk.topic == "kidney" else [])
        if all(each.title != plan.title for each in decided_since(chart, "plans", plan.key, lately)):
            chart.append(plan)
        for step in guideline.advice_for(risk.signs) if guideline else ():
            if step.refer_to and not decided_since(chart, "proposals", f"referral: {step.refer_to.lower()}", lately):
                referral = Referral(step.refer_to, f"{alert.title}. See /guidelines/{risk.topic}.md.")
                propose_referral.function(chart, labs, patient, tables, now, referral)


def _plan(alert: Writing, risk: Risk, guideline: Guideline | None, medicines: list[Line]) -> Writing:
    steps = guideline.advice_for(risk.signs) if guideline else []
    basis = f"By /guidelines/{risk.topic}.md, {guideline.title} ({guideline.source})." if guideline else ""
    lines = (
        paragraph(basis or "The institution has no guideline for this, so a clinician must plan it."),
        *(Line(step.text) for step in steps),
        *medicines,
        heading("Why"),
        *alert.lines,
    )
    hours = min(filter(None, (step.monitor_every_hours for step in steps)), default=None)
    title = f"Prevention: {alert.title[0].lower()}{alert.title[1:]}"
    return Writing("plans", title, lines, key=_PREVENTION + risk.topic, entry=Monitoring(hours) if hours else None)


def _dosing_lines(review: object) -> list[Line]:
    findings = review.findings if isinstance(review, DrugReview) else ()
    lines = [line for each in findings for line in each.lines]
    return [heading("Medicines to review"), *lines] if lines else []
