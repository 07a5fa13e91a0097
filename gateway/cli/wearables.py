"""Commands on data from patients' own devices."""

from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, Patient, open_store, operator
lazy from fhir_mapping.wearables.metrics import METRICS, Metric, unit_key
lazy from fhir_mapping.wearables.spellings import zone_named
lazy from gateway.cli.progress import reporting
lazy from gateway.store.directory import find_record
lazy from gateway.sync.wearables.importing import WearableImport
lazy from gateway.sync.wearables.readings import ReadingIntake

commands = typer.Typer()
wearables = typer.Typer(help="Load what patients' own devices have measured.", no_args_is_help=True)
commands.add_typer(wearables, name="wearables")


@wearables.command("import")
def import_exports(
    patient: Patient,
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or zip archives.")],
    time_zone: Annotated[str | None, typer.Option(help="Of times that name none. The site's, unless told.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")] = None,
    unit: Annotated[list[str] | None, typer.Option(help="Where a file gives none, as weight=lb. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """Load one patient's Apple Health, Fitbit, Open mHealth or CSV export."""
    with open_store() as store:
        intake = ReadingIntake(store, operator(), find_record(store, patient), is_live=False)
        zone = _zone(time_zone or store.settings.time_zone)
        setting = intake.setting()._replace(zone=zone, is_day_first=day_first, units=dict(map(_unit, unit or ())))
        with reporting(store, "Importing", as_json, "readings") as report:
            job = WearableImport(intake, setting, report.notice)
            for tally in job.steps(paths):
                report.tally(tally)
                report.position(job.done, job.size)
            report.not_charted = dict(intake.not_charted.most_common())


def _zone(name: str) -> tzinfo:
    try:
        return zone_named(name)
    except ValueError as error:
        raise ChartgateError("--time-zone", str(error)) from None


def _unit(option: str) -> tuple[Metric, str]:
    name, _, unit = option.partition("=")
    for metric, definition in METRICS.items():
        if metric == name and unit_key(unit) in definition.factors:
            return metric, unit
    raise ChartgateError(f"--unit {option}", "not a metric and one of its units", "write it as weight=lb")
