"""An emergency visit gets a proposed urgency on the shared queue, and one clinician agent takes it."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from connectors.contracts import Demographics, LabConnector, Line, Visit, WearableConnector, heading, paragraph
from skills.arithmetic.triage import LEVELS, TRIAGE, Arrival, Reason
from skills.circumstances import circumstances_of
from skills.contract import Agent, Chart, Now, Priority, Writing, skill
from skills.entries import TriageCase
from skills.sections import latest_lines
from skills.symptoms import Presenting, presenting
from skills.tables import Tables
from skills.team.pages import open_entries, withdrawn

LONGEST_VISIT = timedelta(hours=24)
"""A registration that is older than this is history, whatever its status."""

_TOLD_BEFORE_ARRIVAL = timedelta(hours=12)
_RECENT_LABS = ("potassium", "sodium", "creatinine", "glucose", "haemoglobin", "platelets", "inr", "lactate")
_PRIORITIES: dict[int, Priority] = {1: "emergency", 2: "urgent"}
_STATES = {"waiting": "Waiting", "referred": "Referred to {0.suits} by {0.by}", "accepted": "Accepted by {0.by}"}


@skill(
    reads=("encounters", "triage", "alerts", "problems", "medications", "allergies"), writes=("presentations", "triage")
)
def triage_arrival(
    chart: Chart, labs: LabConnector, wearables: WearableConnector, patient: Demographics, tables: Tables, now: Now
) -> None:
    """Propose an urgency for an emergency visit, revise it as more is learnt, and take it off the queue at its end."""
    visits = chart.visits(now - timedelta(weeks=1))
    under_way = {_key(each): each for each in visits if each.setting == "emergency" and each.is_under_way}
    queued = {page.key: page for page in chart.open_pages("triage")}
    for key in queued.keys() - under_way.keys():
        chart.append(withdrawn(queued[key], "The emergency visit has ended."))
    key, visit = next(iter(under_way.items()), ("", None))
    if not visit or patient.is_deceased:
        return
    if key in queued or (visit.start >= now - LONGEST_VISIT and not chart.past_pages("triage", key)):
        told = presenting(wearables, labs, chart, tables, now, visit.start - _TOLD_BEFORE_ARRIVAL, _reason(visit))
        if key not in queued:
            chart.append(told.page(now))
        is_pregnant = circumstances_of(labs, tables, now).is_pregnant
        reasons = [*tables[TRIAGE].reasons(_arrival(patient, told, is_pregnant)), *_alerts(chart)]
        chart.append(_queue_page(key, told, reasons, _recent_labs(labs, now), queued.get(key), tables))


@skill(reads=("triage",), writes=("triage",))
def take_triage_case(chart: Chart, agent: Agent) -> None:
    """Accept a case on the queue, or refer it to its specialty. Of agents that try at once, one succeeds."""
    for page, case in open_entries(chart, "triage", TriageCase):
        is_for_me = (case.state, agent.specialty) in (("waiting", ""), ("referred", case.suits))
        if is_for_me:
            # An immediate case is never passed on: the first to see it takes it.
            is_referred = case.suits != agent.specialty and case.level > 1
            taken = replace(case, state="referred" if is_referred else "accepted", by=agent.role)
            chart.append(replace(page, lines=(_state_line(taken), *page.lines[1:]), entry=taken))


def _key(visit: Visit) -> str:
    return f"visit {visit.citation.source} {visit.citation.id}"


def _reason(visit: Visit) -> list[Line]:
    return [Line(visit.reason, (visit.citation,))] if visit.reason else []


def _arrival(patient: Demographics, told: Presenting, is_pregnant: bool) -> Arrival:
    vitals = {each.analyte: each for each in reversed(told.vitals) if each.value is not None}
    history = " ".join(line.text for line in (*told.history["problems"], *told.history["medications"]) if line.cites)
    return Arrival(patient, [line.text for line in told.complaints], told.worst_severity, vitals, history, is_pregnant)


def _alerts(chart: Chart) -> list[Reason]:
    return [Reason(2, f"Open alert: {each.title}") for each in chart.open_pages("alerts") if each.priority != "routine"]


def _recent_labs(labs: LabConnector, now: datetime) -> list[Line]:
    return latest_lines(labs.measurements(_RECENT_LABS, now - timedelta(days=90))) or [Line("The chart holds none.")]


def _queue_page(
    key: str, told: Presenting, reasons: list[Reason], labs: list[Line], before: Writing | None, tables: Tables
) -> Writing:
    lead = min(reasons, key=lambda each: (each.level, each.is_provisional))
    case = TriageCase(lead.level, lead.is_provisional, next((each.suits for each in reasons if each.suits), ""))
    if before and isinstance(earlier := before.entry, TriageCase):
        if not earlier.is_provisional and earlier.level < case.level:
            reasons = [Reason(earlier.level, "Earlier findings; only a nurse lowers a level"), *reasons]
            case = replace(case, level=earlier.level, is_provisional=False)
        if earlier.state != "waiting":
            case = replace(case, state=earlier.state, by=earlier.by, suits=earlier.suits)
    lines = (
        _state_line(case),
        *(Line(f"Level {each.level}. {each.text}.") for each in sorted(reasons, key=lambda each: each.level)),
        paragraph(f"Proposed by {tables[TRIAGE].source}. A nurse confirms every level."),
        heading("Complaint"),
        *told.lines,
        heading("Laboratory results of the last 90 days"),
        *labs,
    )
    complaint = told.complaints[0].text[:100] if told.complaints else "no complaint recorded"
    title = f"Level {case.level} ({'provisional' if case.is_provisional else LEVELS[case.level]}): {complaint}"
    return Writing("triage", title, lines, _PRIORITIES.get(case.level, "routine"), key, entry=case)


def _state_line(case: TriageCase) -> Line:
    return paragraph(_STATES[case.state].format(case) + ".")
