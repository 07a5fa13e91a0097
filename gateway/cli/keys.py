"""Commands on the keys that Chartgate signs in to EHRs with."""

from enum import StrEnum
from typing import Annotated

import typer

from gateway.cli.terminal import notify, open_store, print_json, print_table
lazy from gateway.home import Home
lazy from gateway.sync.client_keys import (
    PUBLISHED_BEFORE_USE,
    client_keys,
    create_key,
    jwks,
    retire_key,
    retire_waiting_keys,
    signing_key,
)

commands = typer.Typer()
keys = typer.Typer(help="Make, publish and rotate the keys for signing in to EHRs.", no_args_is_help=True)
commands.add_typer(keys, name="keys")


class Algorithm(StrEnum):
    RS384 = "RS384"
    ES384 = "ES384"


@keys.command()
def create(
    algorithm: Annotated[Algorithm, typer.Option(case_sensitive=False)] = Algorithm.RS384,
    now: Annotated[bool, typer.Option("--now", help="Sign with it at once, as after a leak.")] = False,
) -> None:
    """Make a key. If there is one already, the new one is published now and takes over in a day."""
    with open_store() as store:
        is_at_once = now or not client_keys(store.home)
        signs_from = store.clock() if is_at_once else store.clock() + PUBLISHED_BEFORE_USE
        made = create_key(store.home, algorithm.value, signs_from)
        for kid in retire_waiting_keys(store.home, store.clock()) if now else ():
            notify(f"Key {kid}, which had yet to sign, is deleted.")
    when = "now" if is_at_once else "before then"
    print(f"Key {made.key.kid} signs from {signs_from:%Y-%m-%d %H:%M} UTC. Publish `chartgate keys jwks` {when}.")


@keys.command("list")
def list_all() -> None:
    """List the keys."""
    with open_store() as store:
        found = client_keys(store.home)
        signing = signing_key(store.home, store.clock()).kid if found else None
    rows = ((k.key.kid, k.key.alg, f"{k.signs_from:%Y-%m-%d %H:%M} UTC", "yes" * (k.key.kid == signing)) for k in found)
    print_table(("KEY", "ALGORITHM", "SIGNS FROM", "SIGNING"), rows, "No keys.")


@keys.command("jwks")
def print_jwks() -> None:
    """Print the public keys, as `serve` does at /.well-known/jwks.json."""
    print_json(jwks(Home.from_environment()))


@keys.command(context_settings={"ignore_unknown_options": True})
def retire(key: Annotated[str, typer.Argument(help="As `chartgate keys list` gives it.")]) -> None:
    """Delete a key that no longer signs."""
    with open_store() as store:
        retire_key(store.home, key, store.clock())
    print(f"Key {key} is deleted. Publish `chartgate keys jwks` again.")
