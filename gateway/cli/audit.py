"""Commands on the audit trail."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.terminal import notify, open_store
lazy from fhir_mapping.wording import counted
lazy from gateway.store.audit import Audit
lazy from gateway.store.store import Store

commands = typer.Typer()
audit = typer.Typer(help="Check the audit trail.", no_args_is_help=True)
commands.add_typer(audit, name="audit")


@audit.command()
def verify(
    checkpoints: Annotated[
        list[Path] | None, typer.Option(exists=True, dir_okay=False, help="Another machine's file. Repeatable.")
    ] = None,
) -> None:
    """Check the chain of events and all the content that it covers."""
    with open_store(must_exist=True) as store:
        report_audit(store, checkpoints or [])


def report_audit(store: Store, other_checkpoints: Sequence[Path] = ()) -> None:
    check, problems = Audit(store, other_checkpoints), 0
    for problem in check.problems():
        problems += 1
        notify(f"error: {problem}")
    if problems:
        notify(f"The audit trail does not verify: {counted(problems, 'problem')}.")
        raise typer.Exit(1)
    kinds = {"versions": "resource version", "messages": "message", "pages": "page version"}
    covered = ", ".join(counted(check.checked[table], noun) for table, noun in kinds.items())
    print(f"The audit trail verifies: {counted(check.checked['events'], 'event')}, covering {covered}.")
    print(f"The last checkpoint is at event {check.last_checkpoint:,}.")
