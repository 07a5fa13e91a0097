"""The pages of those who keep the gateway running, and of those who check on it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from fhir_mapping.errors import ChartgateError
from gateway.store.directory import NoOneChart, admit
from gateway.store.slices import Slice, Window
from gateway.sync.hl7v2.inbox import State
from gateway.web.api import engineering, message_log
from gateway.web.console.rendering import done, page
from gateway.web.refusals import status_of
from gateway.web.requests import OpenStore, Visitor

router = APIRouter()

Text = Annotated[str, Form()]


@router.get("/sources")
def sources(request: Request, store: OpenStore, visitor: Visitor) -> Response:
    return page(request, "sources", health=engineering.show_sources(store, visitor))


@router.get("/messages")
def messages(
    request: Request,
    store: OpenStore,
    visitor: Visitor,
    state: State | Literal[""] = "",
    sender: str = "",
    type: str = "",
    control_id: str = "",
    patient: str = "",
    cursor: str = "",
) -> Response:
    try:
        found = message_log.list_messages(store, visitor, Window(cursor), state, sender, type, control_id, patient)
    except NoOneChart as error:
        return page(request, "messages", found=Slice([], None), problem=error.cause)
    return page(request, "messages", found=found, problem="")


@router.get("/messages/{id}")
def message(request: Request, store: OpenStore, visitor: Visitor, id: str) -> Response:
    return page(request, "message", shown=message_log.show_message(store, visitor, id), problem="", typed=None)


@router.post("/messages/{id}/replay")
def replay(
    request: Request, store: OpenStore, visitor: Visitor, id: str, text: Text = "", patient: Text = ""
) -> Response:
    """If it cannot be done, the form comes back with what was typed."""
    admit(store, visitor, "load", "messages")
    try:
        wanted = message_log.Replay(corrected=text or None, patient=patient or None)
        return done(f"/messages/{message_log.replay_message(store, visitor, id, wanted).id}", "replay")
    except ChartgateError as error:
        shown = message_log.show_message(store, visitor, id)
        return page(request, "message", status_of(error), shown=shown, problem=error.cause, typed=text)


@router.get("/outbox")
def outbox(request: Request, store: OpenStore, visitor: Visitor, cursor: str = "") -> Response:
    return page(request, "outbox", found=engineering.list_outbox(store, visitor, Window(cursor)))


@router.post("/outbox/{id}/settle")
def settle(
    store: OpenStore, visitor: Visitor, id: str, found: Annotated[Literal["present", "absent"] | None, Form()] = None
) -> Response:
    engineering.settle_filing(store, visitor, id, engineering.Settlement(found=found))
    return done("/outbox", "settle")


@router.get("/runs")
def runs(
    request: Request, store: OpenStore, visitor: Visitor, state: str = "", patient: str = "", cursor: str = ""
) -> Response:
    return page(request, "runs", found=engineering.list_runs(store, visitor, Window(cursor), state, patient))


@router.get("/runs/{id}")
def run(request: Request, store: OpenStore, visitor: Visitor, id: str) -> Response:
    return page(request, "run", run=engineering.show_run(store, visitor, id))


@router.post("/runs/{id}/retry")
def retry(store: OpenStore, visitor: Visitor, id: str) -> Response:
    engineering.retry_run(store, visitor, id)
    return done("/runs", "retry")


@router.get("/audit")
def audit(
    request: Request,
    store: OpenStore,
    visitor: Visitor,
    actor: str = "",
    action: str = "",
    patient: str = "",
    cursor: str = "",
) -> Response:
    try:
        found = engineering.list_audit(store, visitor, Window(cursor), actor, action, patient)
    except NoOneChart as error:
        return page(request, "audit", found=Slice([], None), problem=error.cause, verification=None)
    return page(request, "audit", found=found, problem="", verification=None)


@router.post("/audit")
def verify(request: Request, store: OpenStore, visitor: Visitor) -> Response:
    verification = engineering.verify_audit(store, visitor)
    found = engineering.list_audit(store, visitor, Window())
    return page(request, "audit", found=found, problem="", verification=verification)
