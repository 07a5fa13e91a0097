"""What a patient presents with."""

from datetime import timedelta
from typing import Annotated

from msgspec import Meta, Struct

from connectors.contracts import LabConnector, Line, WearableConnector, heading
from skills.alerts.early_warning import VITAL_SIGNS
from skills.alerts.policy import ALERTING
from skills.contract import Chart, NotAssessable, Now, Writing, skill
from skills.sections import current_section, latest_lines, symptom_line
from skills.tables import Tables

COMPLAINT_CODES = ("8661-1", "10154-3", "29299-5")
"""LOINC's chief complaint, its narrative, and reason for visit."""


class Presentation(Struct):
    complaint: Annotated[str, Meta(max_length=1000, description="What the patient says now, if it is not charted.")] = (
        ""
    )
    hours: Annotated[int, Meta(gt=0, le=720, description="How far back to look.")] = 48


@skill(reads=("problems", "medications", "allergies"), writes=("presentations",))
def collect_presenting_symptoms(
    wearables: WearableConnector, labs: LabConnector, chart: Chart, tables: Tables, now: Now, query: Presentation
) -> NotAssessable | None:
    """Write the first page of a visit: the complaint and reported symptoms, with vital signs and history."""
    since = now - timedelta(hours=query.hours)
    symptoms = [
        *([Line(f"As told on arrival: {query.complaint}")] if query.complaint.strip() else []),
        *(each.line for each in labs.latest(COMPLAINT_CODES, 5) if each.collected and each.collected >= since),
        *(symptom_line(each, now) for each in reversed(wearables.symptoms(since))),
    ]
    if not symptoms:
        return NotAssessable(f"no complaint was given, and none was charted or reported in {query.hours} hours")
    vitals = labs.measurements(VITAL_SIGNS, tables[ALERTING].vitals_fresh_since(now))
    latest = latest_lines(vitals)
    lines = [*symptoms, heading("Vital signs"), *(latest or [Line("None is recent.")])]
    for document in ("allergies", "problems", "medications"):
        lines += current_section(chart, document)
    chart.append(Writing("presentations", f"Presentation, {now:%Y-%m-%d %H:%M}", tuple(lines)))
    return None
