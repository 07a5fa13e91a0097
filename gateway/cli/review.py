"""Commands on alerts, notes, proposals and the outbox."""

from typing import Annotated

import typer

from gateway.cli.terminal import AsJson, clinician, open_store, operator
lazy from gateway.agents.last_resort import raise_overdue
lazy from gateway.cli.review_output import file_and_tell, print_authored, print_filings, print_page
lazy from gateway.review import approving
lazy from gateway.review.authored import list_authored, show_authored
lazy from gateway.review.filings import intervene, list_filings

commands = typer.Typer()
alerts, notes, proposals, outbox = (typer.Typer(invoke_without_command=True) for _ in range(4))
commands.add_typer(alerts, name="alerts")
commands.add_typer(notes, name="notes", help="List, show, approve and amend notes.")
commands.add_typer(proposals, name="proposals", help="List, show and approve proposed orders and referrals.")
commands.add_typer(outbox, name="outbox")

Clinician = Annotated[str, typer.Option("--clinician", help="Your name, for the record.")]
Id = Annotated[str, typer.Argument(help="As the list gives it.")]
Target = Annotated[str | None, typer.Option("--to", help="The EHR to file in, when several know the patient.")]
VersionRead = Annotated[int | None, typer.Option(help="The version that you read, if there have been several.")]


def _add_review_commands(group: typer.Typer, document: str) -> None:
    @group.callback()
    def by_default(context: typer.Context, as_json: AsJson = False) -> None:
        if not context.invoked_subcommand:
            list_all(as_json)

    @group.command("list")
    def list_all(as_json: AsJson = False) -> None:
        """List them, those to review first."""
        with open_store() as store:
            print_authored(list_authored(store, operator(), document), as_json, "There are none.")

    @group.command()
    def show(id: Id) -> None:
        """Print one with its citations."""
        with open_store() as store:
            print_page(show_authored(store, operator(), document, id))

    @group.command()
    def approve(
        id: Id,
        name: Clinician,
        version: VersionRead = None,
        target: Target = None,
        encounter: Annotated[str | None, typer.Option(help="The EHR's id of the encounter to file a note on.")] = None,
        despite_changes: Annotated[
            bool, typer.Option("--despite-changes", help="Even if its evidence changed.")
        ] = False,
    ) -> None:
        """Approve a draft, and file it in the EHR."""
        with open_store() as store:
            approval = approving.Approval(version, target, encounter, despite_changes)
            approving.approve(store, clinician(name), document, id, approval)
            file_and_tell(store, document, id)

    @group.command()
    def reject(id: Id, name: Clinician) -> None:
        """Reject a draft. It stays in the chart, and is never filed."""
        with open_store() as store:
            approving.reject(store, clinician(name), document, id)
        print(f"{id} is rejected.")


_add_review_commands(notes, "drafts")
_add_review_commands(proposals, "proposals")


@notes.command()
def amend(
    id: Id, text: Annotated[str, typer.Argument(help="What is to be corrected or added.")], name: Clinician
) -> None:
    """Draft a new note that amends an approved one."""
    with open_store() as store:
        print(f"The amendment is draft {approving.amend(store, clinician(name), id, text)}. Approve it to file it.")


@proposals.command()
def cancel(id: Id, name: Clinician) -> None:
    """Cancel an approved proposal, and its task in the EHR."""
    _close("proposals", id, name)


@alerts.callback()
def list_alerts(context: typer.Context, as_json: AsJson = False) -> None:
    """List the open alerts, or resolve or flag one."""
    if not context.invoked_subcommand:
        with open_store() as store:
            raise_overdue(store)
            print_authored(list_authored(store, operator(), "alerts", "open"), as_json, "No open alerts.")


@alerts.command()
def resolve(id: Id, name: Clinician) -> None:
    """Close an alert that has been dealt with, and its flag in the EHR."""
    _close("alerts", id, name)


@alerts.command()
def flag(id: Id, name: Clinician, version: VersionRead = None, target: Target = None) -> None:
    """Show an alert in the EHR, as a Flag."""
    with open_store() as store:
        approving.approve(store, clinician(name), "alerts", id, approving.Approval(version, target))
        file_and_tell(store, "alerts", id)


@outbox.callback()
def list_outbox(context: typer.Context, as_json: AsJson = False) -> None:
    """List what is on its way to an EHR, or settle it."""
    if not context.invoked_subcommand:
        with open_store() as store:
            print_filings(list_filings(store, operator()), as_json)


@outbox.command()
def settle(
    id: Id,
    present: Annotated[bool | None, typer.Option("--present/--absent", help="What you saw in the EHR.")] = None,
) -> None:
    """Try a filing again now. One whose outcome is unknown is only searched for, unless you say what you saw."""
    with open_store() as store:
        document = intervene(store, operator(), id, None if present is None else "present" if present else "absent")
        file_and_tell(store, document, id)


def _close(document: str, id: str, name: str) -> None:
    with open_store() as store:
        approving.close(store, clinician(name), document, id)
        file_and_tell(store, document, id)
