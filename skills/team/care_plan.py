"""The coordinator keeps the shared care plan true, and the patient agent follows it."""

from datetime import timedelta

from msgspec.structs import replace

from connectors.contracts import Line, PharmacyConnector, heading, paragraph
from skills.contract import Agent, Chart, Decision, Now, Writing, skill
from skills.entries import Monitoring, NewOrder, TreatmentChange
from skills.medications.adherence import ADHERENCE
from skills.tables import Tables
from skills.team.pages import approved_changes, open_entries, withdrawn
from skills.team.specialists import CONFLICT, assessments_of

_AWAITING = "Proposed. It has no effect until a clinician approves it."


@skill(reads=("plans", "proposals", "consults"), writes=("plans", "proposals"))
def reconcile_care_plan(chart: Chart, pharmacy: PharmacyConnector, now: Now) -> None:
    """Supersede each conflict with a plan for a clinician to approve, and show in the care plan where each stands."""
    if not (chart.open_pages("plans") or open_entries(chart, "proposals", TreatmentChange)):
        return
    current, decided = {each.citation.id for each in pharmacy.current_orders()}, chart.decisions("proposals")
    _drop_what_has_ended(chart, current)
    for page, change in open_entries(chart, "plans", TreatmentChange):
        if page.key.startswith(CONFLICT) and all(each.page.entry != change for each in decided):
            chart.append(_reconciled(chart, page, change))
    standing = {each.page.key: (each.page, _outcome(each, now)) for each in reversed(decided)}
    standing |= {page.key: (page, _AWAITING) for page in chart.open_pages("proposals")}
    closed = [each.page.entry for each in chart.decisions("plans")]
    for proposal, status in standing.values():
        if (
            isinstance(entry := proposal.entry, TreatmentChange)
            and current >= set(entry.orders)
            and entry not in closed
        ):
            chart.append(replace(proposal, document="plans", lines=(paragraph(status), *proposal.lines)))


def _drop_what_has_ended(chart: Chart, current: set[str]) -> None:
    in_effect = [change for _, change in approved_changes(chart, current)]
    ended = [page for page, news in open_entries(chart, "plans", NewOrder) if news.order not in current]
    ended += [
        page
        for document in ("plans", "proposals")
        for page, change in open_entries(chart, document, TreatmentChange)
        if not current >= set(change.orders) and change not in in_effect
    ]
    for page in ended:
        chart.append(withdrawn(page, "An order that this was about has ended."))


def _reconciled(chart: Chart, conflict: Writing, change: TreatmentChange) -> Writing:
    lines = [paragraph(change.statement)]
    for assessment in assessments_of(chart, change.orders):
        lines += [heading(assessment.title), *assessment.lines]
    lines += [heading("For the clinician"), paragraph("This places and stops no order: the prescriber does that.")]
    title = f"Reconciled plan: {conflict.key.removeprefix(CONFLICT)}"
    return Writing("proposals", title, tuple(lines), conflict.priority, conflict.key, entry=change)


def _outcome(decision: Decision, now: Now) -> str:
    effect = "In effect" if decision.status == "approved" else "Not in effect"
    return f"{effect}: {decision.status} by {decision.by} on {decision.at.astimezone(now.tzinfo):%Y-%m-%d}."


@skill(reads=("plans", "proposals", "schedules"), writes=("schedules",))
def follow_care_plan(chart: Chart, pharmacy: PharmacyConnector, agent: Agent, tables: Tables, now: Now) -> None:
    """Monitor as often as the care plan and the approved changes ask, and no longer than they do."""
    asked = [(each.every_hours, page.title) for page, each in open_entries(chart, "plans", Monitoring)]
    recently = now - timedelta(days=tables[ADHERENCE].support.monitor_for_days)
    for decision, change in approved_changes(chart, {each.citation.id for each in pharmacy.current_orders()}):
        if change.monitor_every_hours and decision.at > recently:
            asked.append((change.monitor_every_hours, f"{decision.page.title}, approved by {decision.by}"))
    if asked:
        hours, lines = min(asked)[0], tuple(Line(f"{why}: every {hours:g} hours") for hours, why in asked)
        title = f"Monitoring every {hours:g} hours, while enrolled"
        chart.append(Writing("schedules", title, lines, key=agent.role, entry=Monitoring(hours)))
    elif quickened := chart.open_page("schedules", agent.role):
        chart.append(withdrawn(quickened, "The plan no longer asks for this, so the usual schedule applies."))
