"""What a patient presents with."""

from datetime import datetime, timedelta
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from connectors.contracts import LabConnector, Line, Measurement, WearableConnector, heading
from skills.alerts.early_warning import VITAL_SIGNS
from skills.alerts.policy import ALERTING
from skills.contract import Chart, NotAssessable, Now, Writing, skill
from skills.sections import current_section, latest_lines, symptom_line
from skills.tables import Tables

COMPLAINT_CODES = ("8661-1", "10154-3", "29299-5")
"""LOINC's chief complaint, its narrative, and reason for visit."""
PAIN_SCORE = "72514-3"
_HISTORY = ("allergies", "problems", "medications")


class Presenting(NamedTuple):
    complaints: list[Line]
    pain_scores: list[Line]
    worst_severity: int
    """Out of 10, of the latest pain score and the symptoms that the patient rated. 0 if none was."""
    vitals: list[Measurement]
    history: dict[str, list[Line]]

    @property
    def lines(self) -> tuple[Line, ...]:
        return (
            *(self.complaints or [Line("None is recorded.")]),
            *self.pain_scores,
            heading("Vital signs"),
            *(latest_lines(self.vitals) or [Line("None is recent.")]),
            *(line for section in self.history.values() for line in section),
        )

    def page(self, now: datetime) -> Writing:
        return Writing("presentations", f"Presentation, {now:%Y-%m-%d %H:%M}", self.lines)


def presenting(
    wearables: WearableConnector,
    labs: LabConnector,
    chart: Chart,
    tables: Tables,
    now: datetime,
    since: datetime,
    on_arrival: list[Line],
) -> Presenting:
    charted, scores = (
        [each for each in labs.latest(codes, count) if each.collected and each.collected >= since]
        for codes, count in ((COMPLAINT_CODES, 5), ((PAIN_SCORE,), 1))
    )
    symptoms = wearables.symptoms(since)[::-1]
    severities = [*(each.severity or 0 for each in symptoms), *(int(e.quantity.value) for e in scores if e.quantity)]
    return Presenting(
        [*on_arrival, *(each.line for each in charted), *(symptom_line(each, now) for each in symptoms)],
        [each.line for each in scores],
        max(severities, default=0),
        labs.measurements(VITAL_SIGNS, tables[ALERTING].vitals_fresh_since(now)),
        {document: current_section(chart, document) for document in _HISTORY},
    )


class Presentation(Struct):
    complaint: Annotated[str, Meta(max_length=1000, description="What the patient says now, if it is not charted.")] = (
        ""
    )
    hours: Annotated[int, Meta(gt=0, le=720, description="How far back to look.")] = 48


@skill(reads=_HISTORY, writes=("presentations",))
def collect_presenting_symptoms(
    wearables: WearableConnector, labs: LabConnector, chart: Chart, tables: Tables, now: Now, query: Presentation
) -> NotAssessable | None:
    """Write the first page of a visit: the complaint and reported symptoms, with vital signs and history."""
    on_arrival = [Line(f"As told on arrival: {query.complaint}")] if query.complaint.strip() else []
    told = presenting(wearables, labs, chart, tables, now, now - timedelta(hours=query.hours), on_arrival)
    if not told.complaints:
        return NotAssessable(f"no complaint was given, and none was charted or reported in {query.hours} hours")
    chart.append(told.page(now))
    return None
