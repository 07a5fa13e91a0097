"""Parts that several kinds of page share."""

from datetime import datetime

from connectors.contracts import Line, Measurement, Symptom, heading
from skills.contract import Chart

_WHEN_EMPTY = {"medications": "that none is taken"}


def current_section(chart: Chart, document: str) -> list[Line]:
    listed = [line for page in chart.find(document, ("current",)) for line in page.lines]
    empty = Line(f"The chart lists none, which does not show {_WHEN_EMPTY.get(document, 'that there are none')}.")
    return [heading(f"Current {document}"), *(listed or [empty])]


def latest_lines(newest_first: list[Measurement]) -> list[Line]:
    return [each.line for each in {each.analyte: each for each in reversed(newest_first)}.values()]


def symptom_line(symptom: Symptom, now: datetime) -> Line:
    severity = "" if symptom.severity is None else f", {symptom.severity} out of 10"
    return Line(f"{symptom.text}{severity}, {symptom.at.astimezone(now.tzinfo):%Y-%m-%d %H:%M}", (symptom.citation,))
