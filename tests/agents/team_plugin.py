"""Skills for testing how agents share documents."""

from msgspec import Struct

from connectors.contracts import Line
from skills.contract import Agent, Chart, Writing, skill


class Item(Struct):
    text: str


@skill(reads=("plans",), writes=("plans",))
def add_to_plan(chart: Chart, item: Item) -> None:
    """Read the page, and write it back with one more line."""
    page = chart.open_page("plans", "shared")
    chart.append(Writing("plans", "Shared", (*(page.lines if page else ()), Line(item.text)), "emergency", "shared"))


@skill(writes=("consults",))
def reply(chart: Chart, agent: Agent) -> None:
    """Have the last word."""
    chart.append(Writing("consults", agent.role, (), "emergency"))
