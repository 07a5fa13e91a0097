"""Commands on alerts and notes."""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.terminal import AsJson, clinician, notify, open_store, operator, print_json, print_table

if TYPE_CHECKING:
    from gateway.review.authored import Authored
    from gateway.review.notes import Note
    from gateway.store.store import Store

commands = typer.Typer()
alerts = typer.Typer(invoke_without_command=True)
notes = typer.Typer(invoke_without_command=True)
commands.add_typer(alerts, name="alerts")
commands.add_typer(notes, name="notes")

Clinician = Annotated[str, typer.Option("--clinician", help="Your name, for the record.")]
NoteId = Annotated[str, typer.Argument(help="As `chartgate notes` lists it.")]
Target = Annotated[str | None, typer.Option("--to", help="The EHR to file in, when several know the patient.")]

_FILING_TEXT = {
    "waiting": "waiting to be filed in {0.target}",
    "sending": "being sent to {0.target}",
    "unknown": "it is not known whether {0.target} has it",
    "declined": "declined by {0.target}",
    "filed": "filed in {0.target} as {0.reference}",
}


@alerts.callback()
def list_alerts(context: typer.Context, as_json: AsJson = False) -> None:
    """List the open alerts, most urgent first, or resolve one."""
    from fhir_mapping.pages.values import time_text
    from gateway.agents.last_resort import raise_overdue
    from gateway.review.alerts import open_alerts

    if context.invoked_subcommand:
        return
    with open_store() as store:
        raise_overdue(store)
        found = open_alerts(store, operator())
    if as_json:
        print_json([_facts(alert) | {"rule": alert.page.key} for alert in found])
    else:
        rows = (
            (a.page.id, a.page.priority, time_text(a.page.at), a.chart or "", a.patient_name, _title(a)) for a in found
        )
        print_table(("ALERT", "PRIORITY", "RAISED", "CHART", "PATIENT", "WHAT"), rows, "No open alerts.")


@alerts.command()
def resolve(alert: Annotated[str, typer.Argument(help="As `chartgate alerts` lists it.")], name: Clinician) -> None:
    """Close an alert that has been dealt with."""
    from gateway.review.alerts import resolve_alert

    with open_store() as store:
        resolve_alert(store, clinician(name), alert)
    print(f"Alert {alert} is resolved.")


@notes.callback()
def notes_group(context: typer.Context, as_json: AsJson = False) -> None:
    """List, show, approve and reject the notes that agents have drafted."""
    if not context.invoked_subcommand:
        list_all(as_json)


@notes.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the notes, drafts first."""
    from gateway.review.notes import list_notes

    with open_store() as store:
        found = list_notes(store, operator())
    if as_json:
        print_json([_facts(note.authored) | {"filing": note.filing and note.filing.model_dump()} for note in found])
    else:
        rows = ((n.authored.page.id, n.authored.patient_name, _title(n.authored), _standing(n)) for n in found)
        print_table(("NOTE", "PATIENT", "TITLE", "STATE"), rows, "No notes.")


@notes.command()
def show(note: NoteId) -> None:
    """Print a note with its citations."""
    from fhir_mapping.pages.markdown import markdown
    from fhir_mapping.pages.model import Page, paragraph
    from gateway.memory.chart_pages import authored_lines
    from gateway.review.notes import show_note

    with open_store() as store:
        shown = show_note(store, operator(), note)
    item = shown.authored
    preface = [paragraph(f"Patient: {item.patient_name}, chart {item.chart}. State: {_standing(shown)}.")]
    if item.changed_evidence:
        preface.append(paragraph("Warning: this evidence has changed since the draft:", *item.changed_evidence))
    print(markdown(Page("", item.writing.title, (*preface, *authored_lines(item.page)))), end="")


@notes.command()
def approve(
    note: NoteId,
    name: Clinician,
    version: Annotated[int | None, typer.Option(help="The version that you read, if there were several.")] = None,
    target: Target = None,
    despite_changes: Annotated[bool, typer.Option("--despite-changes", help="Even if its evidence changed.")] = False,
) -> None:
    """Approve a draft, and file it in the EHR."""
    from gateway.review.notes import approve_note

    with open_store() as store:
        approve_note(store, clinician(name), note, version, target, despite_changes)
        _file_now(store, note)


@notes.command()
def reject(note: NoteId, name: Clinician) -> None:
    """Reject a draft. It stays in the chart, and is never filed."""
    from gateway.review.notes import reject_note

    with open_store() as store:
        reject_note(store, clinician(name), note)
    print(f"Note {note} is rejected.")


@notes.command()
def file(
    note: NoteId,
    target: Target = None,
    absent: Annotated[bool, typer.Option("--absent", help="You have checked that the EHR lacks it.")] = False,
) -> None:
    """Try again to file an approved note. If its outcome is unknown, only look for it, unless --absent is given."""
    from gateway.review.notes import hasten_note

    with open_store() as store:
        hasten_note(store, operator(), note, target, absent)
        _file_now(store, note)


def _file_now(store: "Store", note_id: str) -> None:
    from gateway.review.notes import show_note
    from gateway.sync.outbox import file_note

    file_note(store, note_id)
    note = show_note(store, operator(), note_id)
    print(f"Note {note_id} is {_standing(note)}.")
    if note.filing and note.filing.problem:
        notify(f"error: {note.filing.problem}")
        raise typer.Exit(1)


def _standing(note: "Note") -> str:
    page = note.authored.page
    if page.status != "approved":
        return page.status
    return "approved; " + (
        _FILING_TEXT[note.filing.state].format(note.filing) if note.filing else "no EHR knows this patient"
    )


def _title(item: "Authored") -> str:
    return item.writing.title + (" (its evidence has changed since)" if item.changed_evidence else "")


def _facts(item: "Authored") -> dict[str, object]:
    page, cited = item.page, (citation for line in item.writing.lines for citation in line.cites)
    return {
        "id": page.id,
        "version": page.number,
        "patient": item.chart,
        "name": item.patient_name,
        "priority": page.priority,
        "status": page.status,
        "title": item.writing.title,
        "at": page.at,
        "by": page.writer,
        "evidence": list(dict.fromkeys(citation.reference for citation in cited)),
        "changed_evidence": [citation.reference for citation in item.changed_evidence],
    }
