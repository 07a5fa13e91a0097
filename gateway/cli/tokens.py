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
def create(name: Name, days: Annotated[int, typer.Option(min=1, max=3660, help="Until it expires.")] = 90) -> None:
    """Print a new token, which may post messages and do nothing else."""
    from gateway.store.tokens import issue_token

    with open_store() as store:
        print(issue_token(store, operator(), name, "feed", timedelta(days=days)))
    notify("Keep it now: it cannot be shown again.")


@tokens.command("list")
def list_all() -> None:
    """List the tokens."""
    from gateway.store.tokens import list_tokens

    with open_store() as store:
        rows = [(token.name, token.role, token.expires_at[:10]) for token in list_tokens(store, operator())]
    print_table(("NAME", "ROLE", "EXPIRES"), rows, "No tokens.")


@tokens.command()
def revoke(name: Name) -> None:
    """Revoke every token with this name."""
    from gateway.store.tokens import revoke_tokens

    with open_store() as store:
        revoke_tokens(store, operator(), name)
    print(f"The tokens named {name} are revoked.")
