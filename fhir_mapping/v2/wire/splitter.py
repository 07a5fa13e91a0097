"""Finding the messages in a file, however it was saved."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from fhir_mapping.v2.wire.reader import check_not_utf_16, check_size

_CHUNK_BYTES = 256 * 1024
_BOM = b"\xef\xbb\xbf"
_PADDING = b"\r\n\t \0\x0b\x1a\x1c"
# Files joined by `cat` may have no line end between them, so the usual header counts anywhere.
_BOUNDARY = re.compile(
    rb"""(?:MSH|FHS|BHS)\|\^~\\&
    | (?<=[\r\n\0\x0b\x1c\xbf]) (?: MSH\| | (?:MSH|FHS|BHS)[!-/:-@\[-`{-~]{4} | [BF]TS\| | [BF]TS(?=[\r\n]) )
    | (?<=\x1c)[\r\n]""",
    re.VERBOSE,
)
_LONGEST_BOUNDARY = 8
_ENVELOPE_LINE = re.compile(rb"(?:[BF]HS|[BF]TS)\b[^\r\n]*")


def split_messages(stream: BinaryIO) -> Iterator[bytes]:
    """Each message, ending in one CR. Text that belongs to none is yielded too, for `convert` to refuse."""
    pieces = (trimmed for piece in _pieces(stream) if (trimmed := _trimmed(piece)))
    first = next(pieces, None)
    if first is None:
        return
    if b"|" not in first and not first.startswith(b"MSH"):
        # A title, unless it is all that the file holds.
        first = next(pieces, first)
    yield first
    yield from pieces


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    """The stream, cut before every message and envelope segment and after every frame."""
    pending = bytearray(b"\n")
    searched = 1
    while True:
        chunk = stream.read(_CHUNK_BYTES)
        pending += chunk
        # A boundary that the chunk may have cut short waits for the next chunk.
        settled = len(pending) - _LONGEST_BOUNDARY if chunk else len(pending)
        cuts = [match.start() for match in _BOUNDARY.finditer(pending, searched) if match.start() < settled]
        start = 0
        for cut in cuts:
            yield bytes(pending[start:cut])
            start = cut
        del pending[:start]
        searched = max(settled - start, 1)
        check_not_utf_16(bytes(pending[1:8]) if pending.startswith(b"\n") else b"")
        check_size(len(pending) - 2 * _LONGEST_BOUNDARY)
        if not chunk:
            yield bytes(pending)
            return


def _trimmed(piece: bytes) -> bytes:
    if envelope := _ENVELOPE_LINE.match(piece):
        piece = piece[envelope.end() :]
    piece = piece.strip(_PADDING).removeprefix(_BOM).removesuffix(_BOM).strip(_PADDING)
    check_size(len(piece))
    return piece and piece + b"\r"
