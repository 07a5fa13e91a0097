"""The MLLP front: commit, then acknowledge."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from prometheus_client import Histogram

from connectors.mllp.framing import Frame
from connectors.mllp.server import Limits, Reply, serve_mllp
from connectors.tls import server_context
from fhir_mapping.v2 import MAX_MESSAGE_BYTES, Header, MessageError, read_header
from gateway.access.policy import GATEWAY
from gateway.background_server import listen
from gateway.logs import fault, log
from gateway.store.store import Store
from gateway.sync.hl7v2.acknowledging import acknowledgement, requested_kinds
from gateway.sync.hl7v2.inbox import Inbox

_TOO_LARGE = MessageError("MSH", f"the message is larger than {MAX_MESSAGE_BYTES >> 20} MiB", rejected=True)
_NOT_STORED = MessageError("MSH", "the message could not be stored", "send it again later", rejected=True)
_ACK_SECONDS = Histogram("chartgate_ack_seconds", "From taking up an MLLP frame to its ACK.", ["outcome"])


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
    began = time.perf_counter()
    batch = [inbox.prepare(frame.content) for frame in frames if not frame.is_oversized]
    errors: list[MessageError | None]
    try:
        errors = [receipt.error for receipt in inbox.commit(batch)]
    except Exception as error:  # noqa: BLE001
        log.error("messages not stored", count=len(batch), fault=fault(error))
        errors = [_NOT_STORED] * len(batch)
    stored = zip((incoming.header for incoming in batch), errors, strict=True)
    outcomes = [(read_header(frame.content), _TOO_LARGE) if frame.is_oversized else next(stored) for frame in frames]
    for _, refusal in outcomes:
        outcome = "not stored" if refusal is _NOT_STORED else "refused" if refusal else "accepted"
        _ACK_SECONDS.labels(outcome).observe(time.perf_counter() - began)
    return [_replies(store, header, error) for header, error in outcomes]


def _replies(store: Store, header: Header, error: MessageError | None) -> list[Reply]:
    requested = requested_kinds(header, error)
    # By default there is exactly one, since most senders read one whatever MSH-15 and MSH-16 say.
    kinds = requested if store.settings.mllp.acknowledgements == "as-requested" else requested[:1] or ["A"]
    return [Reply(acknowledgement(header, kind, error, store.clock()), bool(requested)) for kind in kinds]
