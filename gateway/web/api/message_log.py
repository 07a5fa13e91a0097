"""The HL7 v2 messages that have been received."""

from typing import Annotated, Literal

from fastapi import Query
from msgspec import Struct
from pydantic import Field

from gateway.store.directory import find_chart
from gateway.store.slices import Slice
from gateway.sync.hl7v2 import message_log
from gateway.sync.hl7v2.inbox import State
from gateway.sync.hl7v2.message_view import ExplainedSegment, correction, editable, explain
from gateway.web.api.routing import Api, Input, each_of, shaped
from gateway.web.requests import Caller, OpenStore, Wanted, chart_named, needs

LARGEST_SHOWN_BYTES = 200_000

router = Api("/api/messages", "messages")

Beginning = Annotated[str, Query(max_length=200, description="Or its beginning, in any case.")]


class LoggedMessage(Struct):
    id: str
    received_at: str
    sender: str
    type: str
    control_id: str
    state: str
    problem: str


class ExplainedMessage(Struct):
    message: LoggedMessage
    charts: list[str]
    versions_written: int
    size: int
    text: str | None
    """A segment to a line. None, with no segments, if it is too large to show."""
    segments: list[ExplainedSegment]


class Replay(Input):
    corrected: str | None = Field(None, description="The message's `text`, as it should have been.")
    patient: str | None = Field(None, description="Whom you have found a held message to be about.")


class Replayed(Struct):
    id: str
    """A correction has its own."""
    state: State
    problem: str
    changed: int


@router.answering("GET", "", needs("read", "messages"))
def list_messages(
    store: OpenStore,
    caller: Caller,
    window: Wanted,
    state: State | Literal[""] = "",
    sender: Beginning = "",
    type: Beginning = "",
    control_id: str = "",
    patient: str = "",
) -> Slice[LoggedMessage]:
    """Newest first."""
    chart = chart_named(store, caller, patient, "messages")
    search = message_log.Search(state, sender, type, control_id, chart, limit=window.limit + 1, before=window.cursor)
    found = window.of(message_log.search_messages(store, caller, search), lambda message: message.id)
    return each_of(found, lambda message: shaped(message, LoggedMessage))


@router.answering("GET", "/{id}", needs("read", "messages"))
def show_message(store: OpenStore, caller: Caller, id: str) -> ExplainedMessage:
    """Field by field, beside its FHIR."""
    outcome = message_log.message_outcome(store, caller, id)
    raw = outcome.message.content
    text, segments = (editable(raw), explain(raw, store.settings)) if len(raw) <= LARGEST_SHOWN_BYTES else (None, [])
    return ExplainedMessage(
        shaped(outcome.message, LoggedMessage), outcome.charts, outcome.versions, len(raw), text, segments
    )


@router.answering("POST", "/{id}/replay", needs("read", "messages"), needs("load", "messages"))
def replay_message(store: OpenStore, caller: Caller, id: str, replay: Replay) -> Replayed:
    """Take it in again, under today's settings and charts. A correction is kept beside the original."""
    original = message_log.message_outcome(store, caller, id).message
    corrected = None if replay.corrected is None else correction(replay.corrected, original.content)
    chart = find_chart(store, replay.patient) if replay.patient else None
    receipt = message_log.replay(store, caller, original.id, corrected, chart)
    return Replayed(receipt.message, receipt.state, str(receipt.problem or ""), receipt.tally.changed)
