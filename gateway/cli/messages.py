"""Commands on the HL7 v2 messages that have been received."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fhir_mapping.errors import ChartgateError
from gateway.cli.terminal import AsJson, Patient, notify, open_store, operator, print_json, print_table
lazy from connectors.files import messages_in
lazy from fhir_mapping.pages.values import time_text
lazy from gateway.agents.last_resort import raise_if_unattended
lazy from gateway.cli.message_table import print_message
lazy from gateway.store.directory import find_chart
lazy from gateway.store.tables import Message
lazy from gateway.sync import merging
lazy from gateway.sync.hl7v2.message_log import Search, message_outcome, replay, search_messages, unrecognised
lazy from gateway.sync.hl7v2.message_view import explain

commands = typer.Typer()
messages = typer.Typer(invoke_without_command=True)
commands.add_typer(messages, name="messages")

State = StrEnum("State", ["charted", "held", "unmapped", "failed", "corrected"])
MessageId = Annotated[str, typer.Argument(help="Its id in `chartgate messages`, or its control id.")]


@messages.callback()
def search(
    context: typer.Context,
    state: State | None = None,
    sender: Annotated[str | None, typer.Option(help="APPLICATION@FACILITY, or its beginning.")] = None,
    message_type: Annotated[str | None, typer.Option("--type", help="Such as ADT or ORU^R01.")] = None,
    control_id: Annotated[str | None, typer.Option(help="MSH-10.")] = None,
    patient: Annotated[str | None, typer.Option(help="Those that changed this patient's chart.")] = None,
    text: Annotated[str | None, typer.Option(help="Those that hold this text anywhere.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: AsJson = False,
) -> None:
    """Search, show and replay the messages received."""
    if context.invoked_subcommand:
        return
    with open_store() as store:
        chart = find_chart(store, patient) if patient else None
        found = search_messages(store, operator(), Search(state, sender, message_type, control_id, chart, text, limit))
        unknown = {(kind, name) for _, kind, name in unrecognised(store, operator(), 50) if kind in ("code", "unit")}
    if as_json:
        print_json([_facts(message) for message in found])
        return
    rows = ((m.id, time_text(m.received_at), m.sender, m.type, m.control_id, m.state, m.problem) for m in found)
    print_table(("MESSAGE", "RECEIVED", "SENDER", "TYPE", "CONTROL ID", "STATE", "PROBLEM"), rows, "No messages.")
    if unknown:
        examples = ", ".join(f"{kind} {name}" for kind, name in sorted(unknown)[:8])
        notify(f"No rule recognises: {examples}. `chartgate messages unrecognised` lists all.")


@messages.command()
def show(
    message: MessageId,
    raw: Annotated[bool, typer.Option("--raw", help="Print just its bytes, to correct in an editor.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a message field by field, beside its FHIR and what was not mapped."""
    with open_store() as store:
        outcome = message_outcome(store, operator(), message)
        segments = explain(outcome.message.content, store.settings)
    if raw:
        sys.stdout.buffer.write(outcome.message.content)
    elif as_json:
        print_json(_facts(outcome.message) | {"charts": outcome.charts, "segments": segments})
    else:
        print_message(outcome, segments)


@messages.command("unrecognised")
def list_unrecognised(
    last: Annotated[int, typer.Option(min=1, help="Messages to look at.")] = 10_000, as_json: AsJson = False
) -> None:
    """List the codes, units, segments and types that no rule recognises."""
    with open_store() as store:
        rows = [(*what, count) for what, count in unrecognised(store, operator(), last).most_common()]
    if as_json:
        print_json([dict(zip(("sender", "kind", "name", "messages"), row, strict=True)) for row in rows])
    else:
        print_table(("SENDER", "KIND", "NAME", "MESSAGES"), rows, "Everything was recognised.")


@messages.command("replay")
def replay_messages(
    ids: Annotated[list[str] | None, typer.Argument(help="Ids from `chartgate messages`, or control ids.")] = None,
    state: Annotated[State | None, typer.Option(help="Every message in this state, oldest first.")] = None,
    corrected: Annotated[Path | None, typer.Option(help="A file with the message as it should have been.")] = None,
    patient: Annotated[
        str | None, typer.Option(help="The chart that you have found a held message to be about.")
    ] = None,
) -> None:
    """Take messages in again, under today's settings and charts."""
    if bool(ids) == bool(state) or ((corrected or patient) and len(ids or ()) != 1):
        raise typer.BadParameter("name messages or a --state; --corrected and --patient take one message")
    replacements = list(messages_in(corrected)) if corrected else [None]
    if len(replacements) != 1:
        raise ChartgateError(str(corrected), f"it holds {len(replacements)} messages, not one")
    with open_store() as store:
        chart, uncharted = find_chart(store, patient) if patient else None, 0
        in_state = search_messages(store, operator(), Search(state, limit=None)) if state else []
        for id in ids or [message.id for message in reversed(in_state)]:
            receipt = replay(store, operator(), id, replacements[0], chart)
            uncharted += bool(receipt.problem)
            print(f"{receipt.message} {receipt.state}: {receipt.problem or f'{receipt.tally.changed} changed'}")
        raise_if_unattended(store)
    raise typer.Exit(bool(uncharted))


@commands.command()
def unmerge(patient: Patient) -> None:
    """Undo the latest merge into a chart."""
    with open_store() as store:
        chart = find_chart(store, patient)
        print(f"Chart {merging.unmerge(store, operator(), chart)} stands apart from chart {chart} again.")


def _facts(message: Message) -> dict[str, object]:
    names = ("id", "received_at", "sender", "type", "control_id", "state", "problem")
    return {name: getattr(message, name) for name in names}
