"""The MLLP front: commit, then acknowledge."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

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
from gateway.sync.hl7v2.inbox import Inbox, Incoming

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
        with serve_mllp(socket, Reception(store), limits, tls):
            yield port


class _Arrival(NamedTuple):
    began: float
    header: Header
    incoming: Incoming | None
    """None for a frame that is too large."""


class Reception:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._inbox = Inbox(store, GATEWAY, is_live=True)

    def prepare(self, frame: Frame) -> _Arrival:
        began, incoming = time.perf_counter(), None if frame.is_oversized else self._inbox.prepare(frame.content)
        return _Arrival(began, incoming.header if incoming else read_header(frame.content), incoming)

    def answer(self, batch: list[_Arrival]) -> list[list[Reply]]:
        errors = iter(self._commit([each.incoming for each in batch if each.incoming]))
        return [self._replies(each, next(errors) if each.incoming else _TOO_LARGE) for each in batch]

    def _commit(self, batch: list[Incoming]) -> list[MessageError | None]:
        try:
            return [receipt.error for receipt in self._inbox.commit(batch)]
        except Exception as error:  # noqa: BLE001
            log.error("messages not stored", count=len(batch), fault=fault(error))
            return [_NOT_STORED] * len(batch)

    def _replies(self, arrival: _Arrival, error: MessageError | None) -> list[Reply]:
        outcome = "not stored" if error is _NOT_STORED else "refused" if error else "accepted"
        _ACK_SECONDS.labels(outcome).observe(time.perf_counter() - arrival.began)
        requested = requested_kinds(arrival.header, error)
        # By default there is exactly one, since most senders read one whatever MSH-15 and MSH-16 say.
        kinds = requested if self._store.settings.mllp.acknowledgements == "as-requested" else requested[:1] or ["A"]
        return [
            Reply(acknowledgement(arrival.header, kind, error, self._store.clock()), bool(requested)) for kind in kinds
        ]
