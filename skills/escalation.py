"""Raising a critical result."""

from connectors.contracts import Demographics, LabConnector, LabResult, Line
from skills.contract import Chart, Writing, most_urgent, skill
from skills.critical_results import CriticalResult, critical_results


@skill(reads=("alerts",), writes=("alerts", "escalations"))
def escalate_critical_results(labs: LabConnector, patient: Demographics, chart: Chart) -> None:
    """Raise an alert for each critical result that has just arrived, and escalate it to the clinicians."""
    for critical in critical_results(labs.arrival(), patient):
        for writing in escalation(critical, chart.open_page("alerts", critical.rule)):
            chart.append(writing)


def escalation(critical: CriticalResult, open_alert: Writing | None) -> list[Writing]:
    """The alert and the escalation. A result joins the open alert for its test, and is raised only once."""
    result = critical.result
    earlier = open_alert.lines if open_alert else ()
    if any(result.citation in line.cites for line in earlier):
        return []
    title = f"Critical {critical.test}: {result.reported}"
    lines = (Line(f"{result_text(result)}: {critical.reason}", (result.citation,)), *earlier)
    priority = most_urgent(critical.priority, open_alert.priority if open_alert else "routine")
    return [Writing(document, title, lines, priority, critical.rule) for document in ("alerts", "escalations")]


def result_text(result: LabResult) -> str:
    collected = f"collected {result.collected_text}" if result.collected_text else "undated"
    return f"{result.name} {result.reported}, {collected}"
