"""What all commands share: the store, who is asking, and how results are printed."""

import os
import pwd
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
lazy from fhir_mapping.exact_json import encode
lazy from fhir_mapping.wording import one_line
lazy from gateway.access.policy import Principal
lazy from gateway.home import Home
lazy from gateway.settings import Settings, load_settings
lazy from gateway.store.store import Store

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Patient = Annotated[str, typer.Argument(help="A chart id, a source's Patient id or an identifier's value.")]


def open_store(must_exist: bool = False) -> Store:
    return Store(Home.from_environment(), must_exist=must_exist)


def settings() -> Settings:
    """For the commands that need no store, and create no home."""
    return load_settings(Home.from_environment())


def operator() -> Principal:
    return Principal(_account(), "operator")


def clinician(name: str) -> Principal:
    """At the command line the sign-in is the operating system's, so the account is recorded beside the name."""
    if not one_line(name):
        raise ChartgateError("--clinician", "the name is empty")
    return Principal(f"{one_line(name)} (account {_account()})", "clinician")


def notify(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def print_json(value: object) -> None:
    print_line(encode(value))


def print_line(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], when_empty: str) -> None:
    """Whole lines, however narrow the terminal, so that ids can be copied and grep works."""
    cells = [[one_line(str(cell)) for cell in row] for row in [headings, *rows]]
    if len(cells) == 1:
        notify(when_empty)
        return
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def _account() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # Containers often run under a user id that has no name.
        return f"uid {os.getuid()}"
