"""Commands on the tokens that programs use over HTTP."""

from datetime import timedelta
from typing import Annotated

import typer

from gateway.cli.terminal import notify, open_store, operator, print_table

commands = typer.Typer()
tokens = typer.Typer(help="Make, list and revoke the tokens that senders use over HTTP.", no_args_is_help=True)
commands.add_typer(tokens, name="tokens")

Name = Annotated[str, typer.Argument(help="Who uses it, for the audit trail.")]


@tokens.command()
def create(
    name: Name,
    days: Annotated[int, typer.Option(min=1, max=3660, help="Until it expires.")] = 90,
    patient: Annotated[str | None, typer.Option(help="Only for this patient's readings, symptoms and doses.")] = None,
) -> None:
    """Print a new token, for a feed or for one patient. It may post, and read nothing."""
    from gateway.store.directory import find_record
    from gateway.store.tokens import issue_token

    with open_store() as store:
        role, record = ("feed", "") if patient is None else ("patient", find_record(store, patient).id)
        print(issue_token(store, operator(), name, role, timedelta(days=days), record))
    notify("Keep it now: it cannot be shown again.")


@tokens.command("list")
def list_all() -> None:
    """List the tokens."""
    from gateway.store.tokens import list_tokens

    with open_store() as store:
        rows = [(each.name, each.role, each.record, each.expires_at[:10]) for each in list_tokens(store, operator())]
    print_table(("NAME", "ROLE", "PATIENT", "EXPIRES"), rows, "No tokens.")


@tokens.command()
def revoke(name: Name) -> None:
    """Revoke every token with this name."""
    from gateway.store.tokens import revoke_tokens

    with open_store() as store:
        revoke_tokens(store, operator(), name)
    print(f"The tokens named {name} are revoked.")
