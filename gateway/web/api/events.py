"""Who is calling, and the stream of changes that they may hear of."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Annotated

from fastapi import Header, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from msgspec import Struct

from fhir_mapping.exact_json import encode
from gateway.access.policy import Principal
from gateway.store.database import StoreUnavailable
from gateway.store.trail import Change, changes_after, last_position
from gateway.web.api.routing import Api
from gateway.web.requests import EVENTS_PATH, SESSION_COOKIE, Caller, OpenStore, chart_named, credentials_of, csrf_token

POLL_SECONDS = 0.4
POLLS_PER_HEARTBEAT = 25

router = Api("", "events")

_LAST_POSITION = 2**62
_SSE = "text/event-stream"
_FRAME = {
    "type": "object",
    "properties": {"event": {"enum": ["change", "heartbeat", "signed-out"]}, "data": {"type": "string"}},
}


class Me(Struct):
    name: str
    roles: list[str]
    patient: str | None
    csrf_token: str | None
    """A session sends this as X-CSRF-Token with each POST."""


@router.answering("GET", "/api/me")
def show_caller(request: Request, store: OpenStore, caller: Caller) -> Me:
    """Whom the token or the session stands for."""
    cookie = None if "Authorization" in request.headers else request.cookies[SESSION_COOKIE]
    return Me(caller.name, caller.role.split("+"), caller.chart, cookie and csrf_token(store, cookie))


@router.get(
    EVENTS_PATH,
    response_class=StreamingResponse,
    responses={200: {"content": {_SSE: {"schema": _FRAME}}}},
    operation_id="follow_events",
)
def follow_events(
    request: Request,
    store: OpenStore,
    caller: Caller,
    after: Annotated[int | None, Query(ge=0, le=_LAST_POSITION, description="A position. Unless set, now.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=_LAST_POSITION, description="Overrides `after`.")] = None,
    document: Annotated[tuple[str, ...], Query(description="Only these. Repeat it for several.")] = (),
    patient: str = "",
    follow: Annotated[bool, Query(description="If false, the stream ends once it has caught up.")] = True,
) -> StreamingResponse:
    """Server-sent events, one for each change to what the caller may read. Each says where, and never what.

    Its data is JSON: `position`, `at`, `action`, `document`, `patient`, `page` and `priority`.
    """
    chart = chart_named(store, caller, patient, "") or caller.chart or ""
    with store.read(caller, "", chart, page="event stream"):
        start = next(each for each in (last_event_id, after, last_position(store)) if each is not None)
    look = partial(changes_after, store, documents=document, only_chart=chart)
    return StreamingResponse(_frames(request, look, start, follow), 200, {"X-Accel-Buffering": "no"}, _SSE)


async def _frames(
    request: Request, look: Callable[[Principal, int], tuple[list[Change], int]], position: int, follow: bool
) -> AsyncIterator[bytes]:
    """Credentials are checked at each look, so a stream ends with its session or its token."""
    polls = 0
    while not request.app.state.is_closing:
        try:
            if not (principal := await run_in_threadpool(credentials_of, request)):
                yield b"event: signed-out\ndata: {}\n\n"
                return
            changes, reached = await run_in_threadpool(look, principal, position)
        except StoreUnavailable:
            return
        for change in changes:
            yield b"id: %d\nevent: change\ndata: %b\n\n" % (change.position, encode(change))
        is_caught_up, position = reached == position, reached
        if is_caught_up and (not follow or polls % POLLS_PER_HEARTBEAT == 0):
            yield b"id: %d\nevent: heartbeat\ndata: {}\nretry: 2000\n\n" % position
        if is_caught_up and not follow:
            return
        polls += is_caught_up
        await asyncio.sleep(POLL_SECONDS * is_caught_up)
