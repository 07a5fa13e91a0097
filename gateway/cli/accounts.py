"""Commands on the people who sign in to the console."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import notify, open_store, operator, print_table
lazy from gateway.store.credentials.accounts import (
    add_account,
    list_accounts,
    remove_account,
    set_password,
    sign_out_everywhere,
)
lazy from gateway.store.credentials.sign_ins import LINK_LIFETIME, Person, sign_in_link
lazy from gateway.store.directory import find_record
lazy from gateway.store.store import Store

commands = typer.Typer()
accounts = typer.Typer(help="Let people sign in to the console, and sign them out.", no_args_is_help=True)
commands.add_typer(accounts, name="accounts")

Role = StrEnum("Role", ["clinician", "engineer", "auditor", "patient"])
Roles = Annotated[list[Role], typer.Option("--role", help="Repeat it for someone who has several.")]
Username = Annotated[str, typer.Argument(help="What they sign in as.")]
OwnChart = Annotated[str | None, typer.Option("--patient", help="A patient's own chart.")]


@accounts.command()
def add(
    username: Username,
    roles: Roles,
    name: Annotated[str | None, typer.Option(help="Their name, as a filed note is to give it.")] = None,
    patient: OwnChart = None,
) -> None:
    """Add a local account. Its password is asked for, or read from standard input."""
    with open_store() as store:
        add_account(store, operator(), _person(store, name or username, roles, patient, username), _new_password())
    print(f"{username} can now sign in.")


@accounts.command()
def link(
    name: Annotated[str, typer.Argument(help="Whom it is for, as the audit trail is to name them.")],
    roles: Roles,
    patient: OwnChart = None,
) -> None:
    """Print a link that signs someone in once. They need no account."""
    with open_store() as store:
        http = store.settings.http
        base_url = http.public_url or http.address(http.port)
        print(sign_in_link(store, operator(), base_url, _person(store, name, roles, patient)))
    notify(f"It works once, within {LINK_LIFETIME.seconds // 60} minutes.")


@accounts.command("list")
def list_all() -> None:
    """List the local accounts."""
    with open_store() as store:
        rows = [(p.username, p.name, ", ".join(p.roles), p.record) for p in list_accounts(store, operator())]
    print_table(("USERNAME", "NAME", "ROLES", "PATIENT"), rows, "No accounts.")


@accounts.command()
def password(username: Username) -> None:
    """Set a new password, which ends the account's sessions and unlocks it."""
    with open_store() as store:
        set_password(store, operator(), username, _new_password())
    print(f"{username} has a new password.")


@accounts.command()
def remove(username: Username) -> None:
    """Remove a local account, and end its sessions."""
    with open_store() as store:
        remove_account(store, operator(), username)
    print(f"{username} is removed.")


@accounts.command()
def sign_out(username: Annotated[str, typer.Argument(help="A username, or the name on a link.")]) -> None:
    """End someone's sessions and unused links, however they signed in."""
    with open_store() as store:
        if not sign_out_everywhere(store, operator(), username):
            raise ChartgateError(username, "nobody is signed in under this name")
    print(f"{username} is signed out.")


def _person(store: Store, name: str, roles: list[Role], patient: str | None, username: str = "") -> Person:
    record = "" if patient is None else find_record(store, patient).id
    return Person(name, tuple(dict.fromkeys(map(str, roles))), record, username)


def _new_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
