"""What agents did and wrote, as the terminal shows it."""

from fhir_mapping.pages.markdown import markdown
from fhir_mapping.pages.model import Page
from fhir_mapping.wording import one_line
from gateway.store.tables.agents import Step
from skills.contract import Writing


def page_text(role: str, writing: Writing) -> str:
    act = "withdraws from" if writing.is_withdrawn else "to"
    return f"{role} {act} {writing.document}, {writing.priority}:\n{markdown(Page('', writing.title, writing.lines))}"


def step_text(step: Step) -> str:
    costs = [f"{cost:,} {unit}" for cost, unit in ((step.milliseconds, "ms"), (step.tokens, "tokens")) if cost]
    return one_line(f"{step.action} {step.subject}: {step.outcome}" + f" ({', '.join(costs)})" * bool(costs))
