"""Commands on the audit trail."""

import typer

from gateway.cli.terminal import notify, open_store

commands = typer.Typer()
audit = typer.Typer(help="Check the audit trail.", no_args_is_help=True)
commands.add_typer(audit, name="audit")


@audit.command()
def verify() -> None:
    """Check the chain of events and all the content that it covers."""
    from fhir_mapping.wording import counted
    from gateway.store.audit import Audit

    problems = 0
    with open_store() as store:
        check = Audit(store)
        for problem in check.problems():
            problems += 1
            notify(f"error: {problem}")
    if problems:
        notify(f"The audit trail does not verify: {counted(problems, 'problem')}.")
        raise typer.Exit(1)
    kinds = {"versions": "resource version", "messages": "message", "pages": "page version"}
    covered = ", ".join(counted(check.checked[table], noun) for table, noun in kinds.items())
    print(f"The audit trail verifies: {counted(check.checked['events'], 'event')}, covering {covered}.")
