"""The responder's answer to an emergency in a patient's vital signs: a plan, and the call to the right team."""

from datetime import datetime, timedelta

from msgspec import Struct

from connectors.contracts import UNITS, LabConnector, Line, Metric, WearableConnector, heading, paragraph
from skills.alerts.early_warning import VITAL_SIGNS
from skills.alerts.escalation import Code, notify_code
from skills.alerts.policy import ALERTING
from skills.contract import Chart, Now, Writing, skill
from skills.result_note import is_lab_result
from skills.sections import current_section, latest_lines, symptom_line
from skills.tables import Table, Tables

_LONGEST_STAY = timedelta(days=180)
_WORN: tuple[Metric, ...] = ("oxygen_saturation", "heart_rate", "respiratory_rate")


class Response(Struct, frozen=True, forbid_unknown_fields=True):
    code: str
    steps: tuple[str, ...]


class Responses(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    in_hospital: Response
    elsewhere: Response


RESPONSES = Table("responses", Responses)


@skill(
    reads=("escalations", "alerts", "codes", "encounters", "problems", "medications", "allergies"),
    writes=("responses", "codes"),
)
def respond_to_emergency(
    chart: Chart, labs: LabConnector, wearables: WearableConnector, tables: Tables, now: Now
) -> None:
    """Write the first plan of response to an emergency other than a laboratory result, and call the team for it."""
    escalated = chart.cause()
    if not escalated or is_lab_result(escalated, tables) or not (alert := chart.open_page("alerts", escalated.key)):
        return
    since = tables[ALERTING].vitals_fresh_since(now)
    bedside = latest_lines(labs.measurements(VITAL_SIGNS, since))
    responses = _responses(chart, bedside, tables[RESPONSES], now)
    doubt = [paragraph("A stay is open, but it is not known where the patient is. Both teams are called.")]
    lines = (
        *alert.lines,
        heading(f"First steps ({tables[RESPONSES].source})"),
        *(doubt if len(responses) > 1 else ()),
        *(Line(step) for each in responses for step in each.steps),
        heading("Latest vital signs"),
        *([*bedside, *_worn_lines(wearables, since, now)] or [Line("None is recent.")]),
        *(symptom_line(each, now) for each in wearables.symptoms(since)),
        *(line for document in ("allergies", "problems", "medications") for line in current_section(chart, document)),
    )
    chart.append(Writing("responses", f"Response: {alert.title}", lines, "emergency", alert.key))
    for response in responses:
        notify_code.function(chart, tables, now, Code(alert.title, response.code))


def _responses(chart: Chart, bedside: list[Line], table: Responses, now: datetime) -> list[Response]:
    """An open stay may only be one that nobody closed. Fresh bedside observations leave no doubt."""
    visits = (each for each in chart.visits(now - _LONGEST_STAY) if each.is_under_way)
    began = [each.start for each in visits if each.setting in ("inpatient", "emergency")]
    if bedside or any(start >= now - timedelta(days=1) for start in began):
        return [table.in_hospital]
    return [table.in_hospital, table.elsewhere] if began else [table.elsewhere]


def _worn_lines(wearables: WearableConnector, since: datetime, now: datetime) -> list[Line]:
    good = {metric: [each for each in wearables.readings(metric, since) if not each.is_poor_signal] for metric in _WORN}
    return [
        Line(
            f"{metric.replace('_', ' ').capitalize()} {last.value} {UNITS[metric]}, by {last.device}, "
            f"{last.at.astimezone(now.tzinfo):%Y-%m-%d %H:%M}",
            (last.citation,),
        )
        for metric, readings in good.items()
        for last in readings[-1:]
    ]
