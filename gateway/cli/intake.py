"""Commands that bring data in."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, notify, open_store, operator, print_json

if TYPE_CHECKING:
    from gateway.store.store import Store
    from gateway.sync.charting import Tally

commands = typer.Typer()


@commands.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders, plain or gzipped.")],
    source: Annotated[str, typer.Option(help="The system that the FHIR files' ids belong to.")] = "files",
    as_json: AsJson = False,
) -> None:
    """Load FHIR JSON, NDJSON and HL7 v2."""
    from gateway.sync.importing import Import

    with open_store() as store:
        job = Import(store, operator(), source, notify)
        _follow(store, "Importing", job.steps(paths), lambda: (job.done, job.size), as_json)


@commands.command()
def sync(
    url: Annotated[str | None, typer.Option(help="A FHIR base URL, instead of the configured sources.")] = None,
    patient: Annotated[list[str] | None, typer.Option(help="The server's id of a patient. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Pull patients from FHIR servers, once."""
    from gateway.sync.pulling import pull
    from gateway.sync.sources import source_at

    with open_store() as store:
        sources = [source_at(store.settings, url)] if url else list(store.settings.sources)
        if not sources:
            raise ChartgateError("sync", "no source is configured", "give --url, or add one to chartgate.toml")
        steps = (step for source in sources for step in pull(store, operator(), source, patient or (), notify))
        _follow(store, "Pulling", steps, lambda: (0, None), as_json)


def _follow(
    store: "Store", verb: str, steps: Iterator["Tally"], position: Callable[[], tuple[int, int | None]], as_json: bool
) -> None:
    """Show progress and problems as they come, then the totals."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    from gateway.agents.last_resort import raise_if_unattended

    totals = {"changed": 0, "unchanged": 0, "refused": 0}
    console = Console(stderr=True)
    columns = (verb, BarColumn(), "{task.description}", TimeElapsedColumn())
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("", total=None)
            for tally in steps:
                totals = {name: count + getattr(tally, name) for name, count in totals.items()}
                for problem in tally.problems:
                    notify(f"error: {problem}")
                done, size = position()
                progress.update(task, completed=done, total=size, description=f"{sum(totals.values()):,} resources")
    finally:
        raise_if_unattended(store)
    if as_json:
        print_json(totals)
    else:
        print("Resources: " + ", ".join(f"{count:,} {name}" for name, count in totals.items()))
    if totals["refused"]:
        raise typer.Exit(1)
