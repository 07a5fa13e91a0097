"""Parts that several kinds of page share."""

import re
from datetime import datetime

from connectors.contracts import Line, Measurement, Symptom, heading
from skills.contract import Chart

_WHEN_EMPTY = {"medications": "that none is taken"}
# Problem lists hold these too. They would bury the illnesses, and need not be copied into every note.
_SOCIAL = re.compile(
    r"employ(ment|ed)|labor force|education|educated to|high school|military service|criminal record|refugee|migrant"
    r"|social (contact|isolation)|· stress;|transport(ation)? problem|access to transport|violence in the environment"
    r"|risk activity|medication review due",
    re.I,
)


def current_section(chart: Chart, document: str) -> list[Line]:
    listed = [line for page in chart.find(document, ("current",)) for line in page.lines]
    if social := [line for line in listed if document == "problems" and _SOCIAL.search(line.text)]:
        left_out = Line(f"Social and administrative entries that are not shown: {len(social)}.")
        listed = [*(line for line in listed if line not in social), left_out]
    empty = Line(f"The chart lists none, which does not show {_WHEN_EMPTY.get(document, 'that there are none')}.")
    return [heading(f"Current {document}"), *(listed or [empty])]


def latest_lines(newest_first: list[Measurement]) -> list[Line]:
    return [each.line for each in {each.analyte: each for each in reversed(newest_first)}.values()]


def symptom_line(symptom: Symptom, now: datetime) -> Line:
    severity = "" if symptom.severity is None else f", {symptom.severity} out of 10"
    return Line(f"{symptom.text}{severity}, {symptom.at.astimezone(now.tzinfo):%Y-%m-%d %H:%M}", (symptom.citation,))
