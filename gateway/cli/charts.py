"""Commands that show charts."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.terminal import AsJson, Patient, notify, open_store, operator, print_json, print_line, print_table
lazy from fhir_mapping.pages.markdown import markdown
lazy from fhir_mapping.wording import counted
lazy from gateway.memory import asking
lazy from gateway.memory.mirror import write_mirror
lazy from gateway.memory.tree import read_path
lazy from gateway.store.directory import find_chart, list_charts
lazy from gateway.sync.exporting import export_chart, export_shared

commands = typer.Typer()


@commands.command()
def patients(as_json: AsJson = False) -> None:
    """List the charts."""
    with open_store() as store:
        charts = list_charts(store, operator())
    if as_json:
        print_json(charts)
    else:
        rows = ((chart.id, chart.name, chart.birth_date, chart.path) for chart in charts)
        print_table(("CHART", "NAME", "BORN", "PATH"), rows, "No charts yet. Try `chartgate import` or `sync`.")


@commands.command()
def read(path: Annotated[str, typer.Argument(help="`/` is the root; charts are under `/patients`.")] = "/") -> None:
    """Print a page, or a folder's manifest."""
    with open_store() as store:
        print(markdown(read_path(store, operator(), path)), end="")


@commands.command()
def ask(patient: Patient, question: str, as_json: AsJson = False) -> None:
    """Answer a question from a chart, with citations."""
    with open_store() as store:
        answer = asking.ask(store, operator(), find_chart(store, patient), question)
    if as_json:
        print_json(answer)
    else:
        print(answer.answer)


@commands.command()
def mirror(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Created if it is missing.")]) -> None:
    """Write the tree as Markdown files that only you can read."""
    with open_store() as store:
        notify(f"{counted(write_mirror(store, operator(), folder), 'file')} in {folder}")


@commands.command()
def export(
    patient: Annotated[str | None, typer.Argument(help="A chart id, a Patient id or an identifier's value.")] = None,
    shared: Annotated[bool, typer.Option("--shared", help="Print the resources of no patient instead.")] = False,
) -> None:
    """Print a chart's current FHIR resources as NDJSON, as they came."""
    if shared == bool(patient):
        raise typer.BadParameter("give either PATIENT or --shared")
    with open_store() as store:
        lines = (
            export_chart(store, operator(), find_chart(store, patient)) if patient else export_shared(store, operator())
        )
        for line in lines:
            print_line(line)
