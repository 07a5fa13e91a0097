"""Frames, however the network cuts them."""

import re
from typing import NamedTuple

_START = b"\x0b"
# A start byte in the middle of a frame is text, unless a new message follows it: then the sender has begun again.
_END_OR_RESTART = re.compile(rb"\x1c(?:[\r\n]|(?=\x0b))|\x0bMSH")
_LONGEST_MARK = 4
_KEPT_OF_OVERSIZED = 4096


class Frame(NamedTuple):
    content: bytes
    is_oversized: bool = False
    """If so, `content` is only the beginning: enough to address a refusal."""


def framed(message: bytes) -> bytes:
    return b"\x0b%b\x1c\r" % message


class Deframer:
    """Bytes between frames are ignored. Memory stays within the limit, and no byte is searched twice."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._buffer = bytearray()
        self._searched = 0
        self._oversized_start: bytes | None = None
        self.is_inside_frame = False

    @property
    def held_bytes(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> list[Frame]:
        self._buffer += data
        frames = []
        while self._enter_frame() and (mark := _END_OR_RESTART.search(self._buffer, self._searched)):
            start, end = mark.span()
            if is_end := self._buffer[start] != _START[0]:
                frames.append(self._frame(start))
            del self._buffer[: end if is_end else start]
            self.is_inside_frame, self._searched, self._oversized_start = False, 0, None
        if len(self._buffer) > self._max_bytes + _LONGEST_MARK:
            self._oversized_start = self._frame(len(self._buffer)).content
            del self._buffer[:-_LONGEST_MARK]
        self._searched = max(len(self._buffer) - _LONGEST_MARK, 0)
        return frames

    def _enter_frame(self) -> bool:
        if not self.is_inside_frame:
            start = self._buffer.find(_START)
            self.is_inside_frame = start >= 0
            del self._buffer[: start + 1 if self.is_inside_frame else None]
        return self.is_inside_frame

    def _frame(self, length: int) -> Frame:
        if self._oversized_start is None and length <= self._max_bytes:
            return Frame(bytes(self._buffer[:length]))
        return Frame(self._oversized_start or bytes(self._buffer[: min(length, _KEPT_OF_OVERSIZED)]), True)
