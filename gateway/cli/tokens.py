"""Commands on the tokens that programs use over HTTP."""

from datetime import timedelta
from enum import StrEnum
from typing import Annotated

import typer

from gateway.cli.terminal import notify, open_store, operator, print_table
lazy from gateway.store.credentials.tokens import issue_token, list_tokens, revoke_tokens
lazy from gateway.store.directory import find_record

commands = typer.Typer()
tokens = typer.Typer(help="Make, list and revoke the tokens that programs use over HTTP.", no_args_is_help=True)
commands.add_typer(tokens, name="tokens")

Role = StrEnum("Role", ["feed", "device", "patient", "clinician", "engineer", "auditor", "monitor"])
Name = Annotated[str, typer.Argument(help="Who uses it, for the audit trail.")]


@tokens.command()
def create(
    name: Name,
    role: Annotated[Role | None, typer.Option(help="feed unless set; with --patient, device.")] = None,
    patient: Annotated[str | None, typer.Option(help="The one chart of a patient or a device.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Of what the role may do, only read.")] = False,
    days: Annotated[int, typer.Option(min=1, max=3660, help="Until it expires.")] = 90,
) -> None:
    """Print a new token. A feed's or a device's may post, and read nothing. None may approve."""
    with open_store() as store:
        usual, record = ("feed", "") if patient is None else ("device", find_record(store, patient).id)
        print(issue_token(store, operator(), name, str(role or usual), timedelta(days=days), record, read_only))
    notify("Keep it now: it cannot be shown again.")


@tokens.command("list")
def list_all() -> None:
    """List the tokens."""
    with open_store() as store:
        found = list_tokens(store, operator())
    rows = ((t.name, t.role + " (read only)" * t.is_read_only, t.record, t.expires_at[:10]) for t in found)
    print_table(("NAME", "ROLE", "PATIENT", "EXPIRES"), rows, "No tokens.")


@tokens.command()
def revoke(name: Name) -> None:
    """Revoke every token with this name."""
    with open_store() as store:
        revoke_tokens(store, operator(), name)
    print(f"The tokens named {name} are revoked.")
