"""A listener that hands over, as one batch, the frames that have arrived on all its connections."""

import asyncio
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from ssl import SSLContext
from threading import Thread
from typing import Any, NamedTuple, Protocol, cast

import uvloop

from connectors.mllp.framing import Deframer, Frame, framed

FRAMES_AT_ONCE, BYTES_AT_ONCE = 100, 2**20
SECONDS_TO_FLUSH = 2
LARGE_FRAMES_AT_ONCE = 8
_LARGE_FRAME_BYTES = 2**20


class Reply(NamedTuple):
    message: bytes
    was_requested: bool = True
    """A sender that asked for none may never read its replies, and must not be held up by them."""


class Handler[T](Protocol):
    """Neither step may raise."""

    def prepare(self, frame: Frame) -> T:
        """The work on one frame that need not wait for the others."""

    def answer(self, batch: list[T]) -> Sequence[Sequence[Reply]]:
        """The replies to each."""


@dataclass(frozen=True)
class Limits:
    frame_bytes: int
    idle_seconds: float
    connections: int


class _Listener:
    """The handler runs on the event loop. What arrives meanwhile waits in the kernel, which slows a fast sender."""

    def __init__(self, handler: Handler[Any], limits: Limits, loop: asyncio.AbstractEventLoop) -> None:
        self.limits = limits
        self.loop = loop
        self.connections: set[_Connection] = set()
        self._handler = handler
        self._pending: list[tuple[_Connection, Any]] = []
        self._pending_bytes = 0

    def submit(self, connection: _Connection, frame: Frame) -> None:
        if not self._pending:
            self.loop.call_soon(self._answer_unless_more_came, 0)
        self._pending.append((connection, self._handler.prepare(frame)))
        self._pending_bytes += len(frame.content)
        if len(self._pending) == FRAMES_AT_ONCE or self._pending_bytes >= BYTES_AT_ONCE:
            self.answer_pending()

    def answer_pending(self) -> None:
        batch, self._pending, self._pending_bytes = self._pending, [], 0
        if batch:
            for (connection, _), replies in zip(batch, self._handler.answer([each for _, each in batch]), strict=True):
                connection.reply(replies)

    def _answer_unless_more_came(self, seen: int) -> None:
        """What arrives while frames are being prepared joins their batch, so senders share a commit with no wait."""
        if len(self._pending) > seen:
            self.loop.call_soon(self._answer_unless_more_came, len(self._pending))
        else:
            self.answer_pending()

    async def hang_up(self) -> None:
        """Replies that are still buffered go out first, unless their sender has stopped reading."""
        deadline = self.loop.time() + SECONDS_TO_FLUSH
        for connection in list(self.connections):
            connection.transport.close()
        while self.connections and self.loop.time() < deadline:
            await asyncio.sleep(0.01)
        for connection in list(self.connections):
            connection.transport.abort()
        await asyncio.sleep(0)


class _Connection(asyncio.Protocol):
    def __init__(self, listener: _Listener) -> None:
        self._listener = listener
        self._deframer = Deframer(listener.limits.frame_bytes)
        self._last_heard = listener.loop.time()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._idle_check = self._listener.loop.call_later(self._listener.limits.idle_seconds, self._close_if_idle)
        if len(self._listener.connections) >= self._listener.limits.connections:
            self.transport.abort()
        else:
            self._listener.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.connections.discard(self)
        self._idle_check.cancel()

    def data_received(self, data: bytes) -> None:
        self._last_heard = self._listener.loop.time()
        for frame in self._deframer.feed(data):
            self._listener.submit(self, frame)
        # Unanswered, its sender tries again. Every connection at the frame limit would be gigabytes.
        if (
            self.holds_large_frame
            and sum(c.holds_large_frame for c in self._listener.connections) > LARGE_FRAMES_AT_ONCE
        ):
            self.transport.abort()

    @property
    def holds_large_frame(self) -> bool:
        return self._deframer.held_bytes > _LARGE_FRAME_BYTES

    def eof_received(self) -> None:
        # A sender that has closed its half still awaits its replies.
        self._listener.answer_pending()

    def pause_writing(self) -> None:
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        self.transport.resume_reading()

    def reply(self, replies: Sequence[Reply]) -> None:
        for message, was_requested in replies:
            if not self.transport.is_closing() and (was_requested or not self.transport.get_write_buffer_size()):
                self.transport.write(framed(message))

    def _close_if_idle(self) -> None:
        remaining = self._last_heard + self._listener.limits.idle_seconds - self._listener.loop.time()
        if remaining > 0:
            self._idle_check = self._listener.loop.call_later(remaining, self._close_if_idle)
        else:
            self.transport.abort()


@contextmanager
def serve_mllp[T](
    listening: socket.socket, handler: Handler[T], limits: Limits, tls: SSLContext | None
) -> Iterator[None]:
    """Serve from a thread until the block ends."""
    loop = uvloop.new_event_loop()
    listener, stop = _Listener(handler, limits, loop), asyncio.Event()

    async def serve() -> None:
        server = await loop.create_server(lambda: _Connection(listener), sock=listening, ssl=tls)
        await stop.wait()
        server.close()
        listener.answer_pending()
        await listener.hang_up()

    thread = Thread(target=loop.run_until_complete, args=[serve()], name="mllp")
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
        loop.close()
