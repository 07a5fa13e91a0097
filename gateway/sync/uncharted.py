"""A critical result must be seen even when its message reaches no chart."""

from connectors.contracts import Citation, LabArrival, Line
from connectors.lab import lab_result
from fhir_mapping.errors import ChartgateError
from fhir_mapping.placement import RETRACTED, place
from fhir_mapping.v2 import MessageError, SenderSettings
from fhir_mapping.v2.salvage import salvaged_observations
from gateway.access.policy import GATEWAY
from gateway.store.pages import append_page
from gateway.sync.charting import Charting
from gateway.sync.screen import ANYONE
from skills.contract import Writing
from skills.critical_results import critical_results, priority_of
from skills.escalation import result_text

WRONG_ENVIRONMENT = "202"
"""HL7's error code for a test message sent to production, or the reverse. Its results alert nobody."""


def raise_uncharted_results(
    charting: Charting, raw: bytes, settings: SenderSettings, message: str, event: str, problem: ChartgateError
) -> None:
    """The alert belongs to no chart, since whose result this is may be the very thing in doubt."""
    if isinstance(problem, MessageError) and problem.code == WRONG_ENVIRONMENT:
        return
    citation = Citation("", "message", message, 1)
    observations = (found for found in salvaged_observations(raw, settings) if place(found).section != RETRACTED)
    results = tuple(lab_result(observation, citation) for observation in observations)
    criticals = critical_results(LabArrival(results, charting.transaction.moment, charting.is_live), ANYONE)
    if priority := priority_of(criticals):
        first = criticals[0]
        title = f"Critical {first.test}: {first.result.reported}, in message {message}, which is in no chart"
        lines = [Line(f"{result_text(critical.result)}: {critical.reason}", (citation,)) for critical in criticals]
        writing = Writing("alerts", title, (*lines, Line(str(problem))), priority, key=f"message {message}")
        append_page(charting.transaction, GATEWAY, "", writing, event)
