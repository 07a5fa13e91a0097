"""What agents propose. A clinician's approval makes it a task in the EHR, never the order itself."""

from datetime import timedelta
from typing import Annotated

from msgspec import Meta, Struct

from connectors.contracts import Demographics, LabConnector, heading, paragraph
from skills.alerts.critical_results import analyte_of_rule
from skills.alerts.escalation import Reason
from skills.arithmetic.limits import ANALYTES, CRITICAL_LIMITS
from skills.contract import Chart, NotAssessable, Now, Writing, skill
from skills.kidneys import Kidneys
from skills.reports import kidney_sections
from skills.sections import current_section
from skills.tables import Tables

Specialty = Annotated[str, Meta(min_length=1, max_length=60)]

_DECEASED = NotAssessable("the patient has died")


@skill(reads=("escalations", "alerts", "proposals"), writes=("proposals",))
def propose_repeat_test(chart: Chart, tables: Tables) -> None:
    """Propose repeating a test whose result was critical, or bring a waiting proposal up to date with its alert."""
    cause = chart.cause()
    escalated = cause.key if cause and cause.document == "escalations" else None
    for alert in chart.open_pages("alerts"):
        if (analyte := analyte_of_rule(alert.key, tables)) and analyte in tables[CRITICAL_LIMITS]:
            order = f"repeat {tables[ANALYTES][analyte].name}"
            if alert.key == escalated or chart.open_page("proposals", f"order: {order}"):
                lines = (
                    paragraph("Repeat the test to confirm this result. Treatment should not wait for it."),
                    *alert.lines,
                )
                chart.append(Writing("proposals", f"Proposed order: {order}", lines, alert.priority, f"order: {order}"))


class Referral(Struct):
    to: Specialty
    reason: Reason


@skill(reads=("problems", "medications", "allergies"), writes=("proposals",))
def propose_referral(
    chart: Chart, labs: LabConnector, patient: Demographics, tables: Tables, now: Now, referral: Referral
) -> NotAssessable | None:
    """Propose a referral, with the history that the specialist needs. One to nephrology gives the kidney figures."""
    if patient.is_deceased:
        return _DECEASED
    specialty, kidneys = referral.to.strip().lower(), Kidneys(labs, patient, tables, now)
    lines = [heading("Reason"), paragraph(referral.reason)]
    if specialty == "nephrology":
        lines += kidney_sections(kidneys)
    lines += [
        line for document in ("problems", "medications", "allergies") for line in current_section(chart, document)
    ]
    chart.append(Writing("proposals", f"Proposed referral: {specialty}", tuple(lines), key=f"referral: {specialty}"))
    return None


class FollowUp(Struct):
    reason: Reason
    about: Annotated[Specialty, Meta(description="A word or two, such as blood pressure.")] = "review"
    within_days: Annotated[int, Meta(gt=0, le=730)] = 14


@skill(writes=("proposals",))
def propose_follow_up(chart: Chart, patient: Demographics, now: Now, visit: FollowUp) -> NotAssessable | None:
    """Propose that the patient be seen again by a date."""
    if patient.is_deceased:
        return _DECEASED
    about, due = visit.about.strip().lower(), now.date() + timedelta(days=visit.within_days)
    title = f"Proposed follow-up by {due}: {about}"
    chart.append(Writing("proposals", title, (paragraph(visit.reason),), key=f"follow-up: {about}"))
    return None
