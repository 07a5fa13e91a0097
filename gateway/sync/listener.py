"""The MLLP front: commit, then acknowledge."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from connectors.mllp.framing import Frame
from connectors.mllp.server import Limits, Reply, serve_mllp
from connectors.tls import server_context
from fhir_mapping.v2 import MAX_MESSAGE_BYTES, Header, MessageError, acknowledge, read_header
from gateway.access.policy import GATEWAY
from gateway.background_server import listen
from gateway.logs import fault, log
from gateway.settings import MllpSettings
from gateway.store.store import Store
from gateway.store.tables import new_id
from gateway.sync.inbox import Inbox, Incoming
from gateway.sync.uncharted import WRONG_ENVIRONMENT

_TOO_LARGE = MessageError("MSH", f"the message is larger than {MAX_MESSAGE_BYTES >> 20} MiB", rejected=True)
_NOT_STORED = MessageError("MSH", "the message could not be stored", "send it again later", rejected=True)


@contextmanager
def mllp_listener(store: Store, port: int) -> Iterator[int]:
    settings = store.settings.mllp
    limits = Limits(MAX_MESSAGE_BYTES, settings.idle_seconds, settings.max_connections)
    tls = server_context(**dict(settings.tls)) if settings.tls else None
    with listen(settings.host, port) as socket:
        port = socket.getsockname()[1]
        with serve_mllp(socket, partial(_answer, store, Inbox(store, GATEWAY, is_live=True)), limits, tls):
            yield port


def _answer(store: Store, inbox: Inbox, frames: list[Frame]) -> list[list[Reply]]:
    settings = store.settings.mllp
    batch = [for_this_listener(inbox.prepare(frame.content), settings) for frame in frames if not frame.is_oversized]
    errors: list[MessageError | None]
    try:
        # Held and unmapped messages are safe with us, and must not block the sender's queue.
        errors = [r.problem if isinstance(r.problem, MessageError) else None for r in inbox.commit(batch)]
    except Exception as error:  # noqa: BLE001
        log.error("messages not stored", count=len(batch), fault=fault(error))
        errors = [_NOT_STORED] * len(batch)
    stored = zip((incoming.header for incoming in batch), errors, strict=True)
    outcomes = ((read_header(frame.content), _TOO_LARGE) if frame.is_oversized else next(stored) for frame in frames)
    return [_replies(store, header, error) for header, error in outcomes]


def for_this_listener(incoming: Incoming, settings: MllpSettings) -> Incoming:
    """Test data must not reach production charts, nor real patients a test system."""
    is_production = incoming.header.processing_id.upper() == "P"
    if (
        settings.processing is None
        or not incoming.header.line
        or is_production == (settings.processing == "production")
    ):
        return incoming
    cause = f"this listener takes only {settings.processing} messages"
    return replace(incoming, conversion=MessageError("MSH-11", cause, code=WRONG_ENVIRONMENT, rejected=True))


def _replies(store: Store, header: Header, error: MessageError | None) -> list[Reply]:
    def reply(kind: str, was_requested: bool = True) -> Reply:
        code = kind + ("A" if error is None else "R" if error.rejected else "E")
        return Reply(acknowledge(header, code, error, now=store.clock(), control_id=new_id()[:20]), was_requested)

    requested = _requested_acknowledgements(header, error)
    if store.settings.mllp.acknowledgements == "as-requested":
        return [reply(kind) for kind in requested]
    # Most senders read exactly one reply, whatever MSH-15 and MSH-16 say.
    return [reply(requested[0]) if requested else reply("A", was_requested=False)]


def _requested_acknowledgements(header: Header, error: MessageError | None) -> list[str]:
    """C is the accept acknowledgement of enhanced mode; A is the application's, and the only one in original mode."""
    conditions = {"C": header.accept_ack.upper(), "A": header.application_ack.upper()}
    if {"AL", "NE", "ER", "SU"}.isdisjoint(conditions.values()):
        return ["A"]
    requested = [kind for kind, when in conditions.items() if when in ("AL", "ER" if error else "SU")]
    # A message that is not accepted never reaches the application.
    return requested[:1] if error else requested
