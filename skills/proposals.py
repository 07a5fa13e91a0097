"""Orders that an agent proposes. A clinician's approval makes one a task in the EHR, never the order itself."""

from connectors.contracts import paragraph
from skills.contract import Chart, Writing, skill
from skills.critical_limits import limits_of_rule


@skill(reads=("escalations",), writes=("proposals",))
def propose_repeat_test(chart: Chart) -> None:
    """Propose repeating a test whose result was critical."""
    escalated = chart.cause()
    if escalated and (limits := limits_of_rule(escalated.key)):
        lines = (
            paragraph("Repeat the test to confirm this result. Treatment should not wait for it."),
            *escalated.lines,
        )
        key = f"order: repeat {limits.name}"
        chart.append(Writing("proposals", f"Proposed order: repeat {limits.name}", lines, escalated.priority, key))
