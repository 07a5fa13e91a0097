"""Commands that bring data in."""

from pathlib import Path
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, open_store, operator
lazy from gateway.cli.progress import reporting
lazy from gateway.sync.importing import Import
lazy from gateway.sync.inputs import Inputs
lazy from gateway.sync.pull.landing import Observer
lazy from gateway.sync.pull.passes import Wanted, pull
lazy from gateway.sync.sources import source_at

commands = typer.Typer()


@commands.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders, plain or gzipped.")],
    source: Annotated[str, typer.Option(help="The system that the FHIR files' ids belong to.")] = "files",
    as_json: AsJson = False,
) -> None:
    """Load FHIR JSON, NDJSON and HL7 v2."""
    inputs = Inputs(paths)  # First, so that reading goes on while the rest loads.
    with open_store() as store, reporting(store, "Importing", as_json) as report:
        job = Import(store, operator(), source, report.notice)
        for tally in job.steps(inputs):
            report.tally(tally)
            report.position(job.done, inputs.size)


@commands.command()
def sync(
    sources: Annotated[list[str] | None, typer.Argument(help="All the configured ones, unless named.")] = None,
    url: Annotated[str | None, typer.Option(help="A FHIR base URL, instead of a configured source.")] = None,
    patient: Annotated[list[str] | None, typer.Option(help="The server's id of a patient. Repeatable.")] = None,
    group: Annotated[str | None, typer.Option(help="The server's id of a Group of patients.")] = None,
    bulk: Annotated[bool | None, typer.Option(help="Use $export. Unless told, a Group's first pull does.")] = None,
    reread: Annotated[bool, typer.Option("--reread", help="Read everything, rather than the history.")] = False,
    as_json: AsJson = False,
) -> None:
    """Pull patients from FHIR servers, once."""
    with open_store() as store:
        sources = [source_at(store.settings, url)] if url else sources or list(store.settings.sources)
        if not sources:
            raise ChartgateError("sync", "no source is configured", "give --url, or run `chartgate connect`")
        if len(sources) > 1 and (patient or group):
            raise ChartgateError("sync", "an id belongs to one server", f"name one of {', '.join(sources)}")
        wanted = Wanted([id.removeprefix("Patient/") for id in patient or ()], group, bulk, reread=reread)
        with reporting(store, "Pulling", as_json) as report:
            for source in sources:
                try:
                    pull(store, operator(), source, wanted, Observer(report.tally, report.notice, report.position))
                except ChartgateError as error:
                    report.fail(error)
