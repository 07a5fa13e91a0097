"""Files of FHIR JSON, NDJSON and HL7 v2, plain or gzipped."""

import gzip
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedReader, BytesIO, RawIOBase
from pathlib import Path
from typing import Any, Literal, cast

from connectors.compression import TOO_COMPRESSED, is_too_compressed
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import OBJECT_PER_LINE
from fhir_mapping.v2 import MessageError, split_messages

Kind = Literal["json", "ndjson", "hl7v2"]

MAX_JSON_BYTES = 512 * 2**20
MAX_LINE_BYTES = 128 * 2**20

_CHUNK_BYTES = 2**20
_KINDS: dict[str, Kind] = {".json": "json", ".ndjson": "ndjson", ".jsonl": "ndjson", ".hl7": "hl7v2", ".er7": "hl7v2"}
_SAYS_NOTHING = ("", ".txt", ".dat", ".msg")
_V2_START = re.compile(rb"(?:^|[\r\n\x0b])(?:MSH|FHS|BHS)\W{4}")


class UnreadableFile(ChartgateError):
    """A file that is absent, damaged or past a limit."""


class _Unpacking(RawIOBase):
    def __init__(self, file: BufferedReader) -> None:
        self._file = file
        self._gzip = gzip.GzipFile(fileobj=file)
        self._unpacked_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._gzip.readinto1(memoryview(buffer)[:_CHUNK_BYTES])
        self._unpacked_bytes += count
        if is_too_compressed(self._file.tell(), self._unpacked_bytes):
            raise UnreadableFile(self._file.name, TOO_COMPRESSED, "if you trust it, unpack it first")
        return count


def files_in(folder: Path) -> list[Path]:
    """Hidden files, such as the ones that macOS leaves beside each real one, are passed over."""
    visible = (path for path in folder.rglob("*") if not any(p[0] == "." for p in path.relative_to(folder).parts))
    return sorted(path for path in visible if path.is_file())


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    try:
        with path.open("rb") as file:
            stream = BufferedReader(_Unpacking(file)) if file.peek(2).startswith(b"\x1f\x8b") else file
            if stream.peek(3).startswith(BOM_UTF8):
                stream.read(3)
            yield cast(BufferedReader, stream)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableFile(str(path), getattr(error, "strerror", None) or f"damaged gzip data ({error})") from None


def kind_of(path: Path, was_named: bool) -> Kind | None:
    """What a file holds. In a folder its name must allow that too, so that a README with an example is left alone."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    named_kind = _KINDS.get(suffix)
    if not (was_named or named_kind or suffix in _SAYS_NOTHING):
        return None
    with opened(path) as stream:
        start = stream.read(2**16)
    if named_kind in ("json", "ndjson") and start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise UnreadableFile(str(path), "it is UTF-16, and FHIR JSON is UTF-8", "save it as UTF-8")
    if start.lstrip().startswith(b"{"):
        return "ndjson" if named_kind == "ndjson" or OBJECT_PER_LINE.match(start) else "json"
    return "hl7v2" if _V2_START.search(start) else named_kind


def whole(path: Path) -> bytes:
    text = BytesIO()
    with opened(path) as stream:
        size = path.stat().st_size
        for chunk in iter(partial(stream.read, _CHUNK_BYTES), b""):
            text.write(chunk)
            if max(size, text.tell()) > MAX_JSON_BYTES:
                raise UnreadableFile(str(path), f"JSON of over {MAX_JSON_BYTES >> 20} MiB", "split it, or use NDJSON")
    return text.getvalue()


def lines(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each line that is not blank, after its place."""
    with opened(path) as stream:
        number = 0
        while line := stream.readline(MAX_LINE_BYTES + 1):
            number += 1
            if len(line) > MAX_LINE_BYTES:
                cause = f"a line of over {MAX_LINE_BYTES >> 20} MiB; the rest of the file was not read"
                raise UnreadableFile(f"{path}, line {number}", cause)
            if line.isspace():
                # All the blank lines in the buffer at once, since a small gzip file can hold millions.
                ahead = stream.peek()
                number += stream.read(len(ahead) - len(ahead.lstrip())).count(b"\n")
            else:
                yield f"{path}, line {number}", line.removeprefix(BOM_UTF8)


def messages_in(path: Path) -> Iterator[bytes]:
    with opened(path) as stream:
        try:
            messages = split_messages(stream)
            yield next(messages)
            yield from messages
        except StopIteration:
            raise UnreadableFile(str(path), "it holds no message") from None
        except MessageError as error:
            raise UnreadableFile(str(path), str(error)) from None
