"""Commands on exemptions from alert rules."""

from typing import Annotated

import typer

from gateway.cli.review import Clinician, Id
from gateway.cli.terminal import AsJson, Patient, clinician, open_store, operator, print_json, print_table
lazy from gateway.review.approving import close
lazy from gateway.review.exemptions import EXEMPTIONS, exempt, list_exemptions
lazy from gateway.store.directory import find_chart

commands = typer.Typer()
exemptions = typer.Typer(help="Exempt a patient from an alert rule for a time.", no_args_is_help=True)
commands.add_typer(exemptions, name="exemptions")


@exemptions.command()
def add(
    patient: Patient,
    rule: Annotated[str, typer.Argument(help='Such as "high potassium" or NEWS2.')],
    reason: Annotated[str, typer.Option(help="Why, for the record.")],
    days: Annotated[float, typer.Option(help="How long it lasts.")],
    name: Clinician,
) -> None:
    """Stop one rule's alerts for one patient. Results are still charted, and a sender's critical flag still alerts."""
    with open_store() as store:
        id = exempt(store, clinician(name), find_chart(store, patient), rule, reason, days)
    print(f"Exemption {id} is in force. A result that its sender flags as critical will still alert.")


@exemptions.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List those in force."""
    with open_store() as store:
        found = list_exemptions(store, operator())
    if as_json:
        print_json(found)
    else:
        rows = ((e.id, e.name, e.rule, f"{e.expires:%Y-%m-%d %H:%M %Z}", e.by, e.reason) for e in found)
        print_table(("ID", "PATIENT", "RULE", "EXPIRES", "BY", "REASON"), rows, "No exemption is in force.")


@exemptions.command()
def end(id: Id, name: Clinician) -> None:
    """End one before it expires."""
    with open_store() as store:
        close(store, clinician(name), EXEMPTIONS, id)
    print(f"{id} is ended.")
