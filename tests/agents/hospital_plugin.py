"""A hospital's own skill."""

from msgspec import Struct

from connectors.contracts import LabConnector, Line
from skills.contract import Chart, Writing, skill


class Query(Struct):
    last: int = 2


class Count(Struct):
    values: list[str]


@skill(writes=("drafts",))
def list_potassium(labs: LabConnector, chart: Chart, query: Query) -> Count | None:
    """List the latest potassium results."""
    results = labs.latest(("2823-3",), query.last)
    share = len(results) / query.last
    chart.append(
        Writing(
            "drafts",
            f"Potassium: {share:.0%} found",
            tuple(Line(r.reported, (r.citation,)) for r in results),
            key="list",
        )
    )
    return Count([result.reported for result in results])
