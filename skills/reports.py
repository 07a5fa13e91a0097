"""A report that gathers the library's assessments, for a clinician to review."""

from datetime import timedelta

from connectors.contracts import Demographics, LabConnector, Line, PharmacyConnector, heading, paragraph
from skills.arithmetic.kidney import KIDNEY
from skills.assessment import Freshness, section
from skills.contract import Chart, NotAssessable, Now, Writing, skill
from skills.kidneys import KidneyInjury, KidneyRisk, Kidneys
from skills.medications.adherence import AdherenceReview, check_medication_adherence
from skills.medications.checks import check_drug_interactions, check_renal_dosing
from skills.tables import Tables
from skills.trends import Trend, egfr_trend
from skills.vitals import classify_blood_pressure


@skill(writes=("drafts",))
def draft_review_report(
    chart: Chart, labs: LabConnector, pharmacy: PharmacyConnector, patient: Demographics, tables: Tables, now: Now
) -> NotAssessable | None:
    """Draft a review of drug safety, kidney function, blood pressure and adherence."""
    if patient.is_deceased:
        return NotAssessable("the patient has died")
    stored = Freshness()
    lines = [
        *section("Drug interactions", check_drug_interactions.function(pharmacy, tables, now, stored)),
        *section("Renal dosing", check_renal_dosing.function(pharmacy, labs, patient, tables, now, stored)),
        *kidney_sections(Kidneys(labs, patient, tables, now)),
        *section("Blood pressure", classify_blood_pressure.function(labs, patient, tables, now)),
        *_adherence_section(check_medication_adherence.function(pharmacy, patient, tables, now, stored)),
    ]
    chart.append(Writing("drafts", f"Review of {now.date()}", _each_input_once(lines), key="review"))
    return None


def kidney_sections(kidneys: Kidneys) -> list[Line]:
    """Kidney function, and whichever of injury, risk and trend can be assessed."""
    trend = egfr_trend(kidneys, kidneys.now - timedelta(days=kidneys.tables[KIDNEY].lookback.days))
    results = {"Acute kidney injury": kidneys.injury, "Risk of kidney failure": kidneys.risk, "Kidney trend": trend}
    assessed = {title: each for title, each in results.items() if isinstance(each, KidneyInjury | KidneyRisk | Trend)}
    lines = [
        line
        for title, each in {"Kidney function": kidneys.function, **assessed}.items()
        for line in section(title, each)
    ]
    return list(_each_input_once(lines))


def _adherence_section(review: AdherenceReview | NotAssessable) -> list[Line]:
    if isinstance(review, NotAssessable):
        return section("Adherence", review)
    lines = [heading("Adherence")]
    for each in review.orders:
        assessed = [part for part in (each.dispensing, each.doses) if not isinstance(part, NotAssessable)]
        cites = (cite for part in assessed for line in part.inputs for cite in line.cites)
        text = " ".join(part.summary for part in assessed) or "Not assessable."
        lines.append(paragraph(f"{each.order.text}. {text}", *each.order.cites, *cites))
    return lines


def _each_input_once(lines: list[Line]) -> tuple[Line, ...]:
    def is_said(line: Line, earlier: list[Line]) -> bool:
        return line.style == "item" and any(each == line or each.text.startswith(f"{line.text} (") for each in earlier)

    return tuple(line for place, line in enumerate(lines) if not is_said(line, lines[:place]))
