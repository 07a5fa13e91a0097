"""A critical result must be seen even when its message reaches no chart."""

from connectors.contracts import Citation, LabArrival, Line
from connectors.from_fhir.labs import lab_result, was_done
from fhir_mapping.errors import ChartgateError
from fhir_mapping.placement import RETRACTED, place
from fhir_mapping.v2 import MessageError, SenderSettings
from fhir_mapping.v2.salvage import salvaged_observations
from gateway.access.policy import GATEWAY
from gateway.store.pages import append_page
from gateway.sync.charting import Charting
from gateway.sync.screen import ADULT
from skills.alerts.critical_results import critical_results
from skills.alerts.early_warning import early_warning, fresh_vitals, score_of
from skills.arithmetic.limits import ANALYTES
from skills.contract import Finding, Writing, most_urgent
from skills.tables import Tables

WRONG_ENVIRONMENT = "202"
"""HL7's error code for a test message sent to production, or the reverse. Its results alert nobody."""

_CAVEAT = Line("Whose message this is is not known, so it was judged as an adult's.")


def raise_uncharted_results(
    charting: Charting, raw: bytes, settings: SenderSettings, message: str, event: str, problem: ChartgateError
) -> None:
    """The alert belongs to no chart, since whose result this is may be the very thing in doubt."""
    if isinstance(problem, MessageError) and problem.code == WRONG_ENVIRONMENT:
        return
    citation, transaction = Citation("", "message", message, 1), charting.transaction
    standing = (o for o in salvaged_observations(raw, settings) if was_done(o) and place(o).section != RETRACTED)
    results = tuple(lab_result(observation, citation, transaction.tables[ANALYTES]) for observation in standing)
    if findings := _findings(LabArrival(results, transaction.moment, charting.is_live), transaction.tables):
        title = f"{findings[0].title}, in message {message}, which is in no chart"
        lines = (*(finding.line for finding in findings), Line(str(problem)), _CAVEAT)
        priority = most_urgent(*(finding.priority for finding in findings))
        append_page(transaction, GATEWAY, "", Writing("alerts", title, lines, priority, f"message {message}"), event)


def _findings(arrival: LabArrival, tables: Tables) -> list[Finding]:
    score = score_of(fresh_vitals(arrival, tables), on_scale_2=False, tables=tables, now=arrival.at)
    warning = early_warning(score, {result.citation for result in arrival.results}, tables, arrival.at)
    return [*critical_results(arrival, ADULT, tables), *([warning] if warning else [])]
