"""A listener that hands over, as one batch, the frames that have arrived on all its connections."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from ssl import SSLContext
from threading import Thread
from typing import NamedTuple, cast

import uvloop

from connectors.mllp.framing import Deframer, Frame, framed

FRAMES_AT_ONCE = 100
SECONDS_TO_FLUSH = 2
LARGE_FRAMES_AT_ONCE = 8
_LARGE_FRAME_BYTES = 2**20


class Reply(NamedTuple):
    message: bytes
    was_requested: bool = True
    """A sender that asked for none may never read its replies, and must not be held up by them."""


Handler = Callable[[list[Frame]], Sequence[Sequence[Reply]]]


@dataclass(frozen=True)
class Limits:
    frame_bytes: int
    idle_seconds: float
    connections: int


class _Listener:
    """The handler runs on the event loop. What arrives meanwhile waits in the kernel, which slows a fast sender,
    and becomes the next batch, which lets senders share a commit."""

    def __init__(self, handle: Handler, limits: Limits, loop: asyncio.AbstractEventLoop) -> None:
        self.limits = limits
        self.loop = loop
        self.connections: set[_Connection] = set()
        self._handle = handle
        self._pending: list[tuple[_Connection, Frame]] = []

    def submit(self, connection: "_Connection", frame: Frame) -> None:
        if not self._pending:
            self.loop.call_soon(self.answer_pending)
        self._pending.append((connection, frame))

    def answer_pending(self) -> None:
        pending, self._pending = self._pending, []
        for start in range(0, len(pending), FRAMES_AT_ONCE):
            batch = pending[start : start + FRAMES_AT_ONCE]
            for (connection, _), replies in zip(batch, self._handle([frame for _, frame in batch]), strict=True):
                connection.reply(replies)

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
def serve_mllp(listening: socket.socket, handle: Handler, limits: Limits, tls: SSLContext | None) -> Iterator[None]:
    """Serve from a thread until the block ends. `handle` gives the replies to each frame, and must not raise."""
    loop = uvloop.new_event_loop()
    listener, stop = _Listener(handle, limits, loop), asyncio.Event()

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
