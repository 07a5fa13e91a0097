"""Commands on paging."""

from typing import Annotated

import typer

from gateway.cli.review import Clinician, alerts
from gateway.cli.terminal import AsJson, clinician, open_store, operator, print_json, print_table
lazy from gateway.review.paging import acknowledging
lazy from gateway.review.paging.listing import list_messages

commands = typer.Typer()


@commands.command()
def paging(limit: Annotated[int, typer.Option(min=1, max=10**6)] = 100, as_json: AsJson = False) -> None:
    """List who has been paged, and what came of it."""
    with open_store() as store:
        found = list_messages(store, operator(), limit)
        when_empty = "Nobody has been paged." if store.settings.paging.recipients else "Paging is off."
    if as_json:
        print_json([{**message.model_dump(exclude={"record"}), "patient": chart} for message, chart in found])
        return
    headings = ("ID", "AT (UTC)", "KIND", "PRIORITY", "RECIPIENT", "ALERT", "CHART", "STATE", "BY, OR PROBLEM")
    rows = (
        (
            m.id,
            m.first_due_at[:19],
            m.kind,
            m.priority,
            m.recipient,
            m.alert,
            chart or "",
            m.state,
            m.acknowledged_by or m.problem,
        )
        for m, chart in found
    )
    print_table(headings, rows, when_empty)


@alerts.command()
def acknowledge(
    id: Annotated[str, typer.Argument(help="An alert's or a triage entry's, or as `paging` gives it.")], name: Clinician
) -> None:
    """Say that you have seen an alert or a page, so that the fallback is not paged. The alert stays open."""
    with open_store() as store:
        acknowledging.acknowledge(store, clinician(name), id)
    print(f"{id} is acknowledged.")
