"""Bounds what an HTTP server can make us read. httpx itself inflates any answer, however far and however often."""

import math
import ssl
import zlib
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, cast

import httpx

from connectors.compression import TOO_COMPRESSED, is_too_compressed
from fhir_mapping.exact_json import Json

_CHUNK_BYTES = 2**20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class AnswerRefused(httpx.ReadError):
    """It is past a limit, or is packed in a way that was not asked for."""


# Reading the authorities takes longer than most requests, and each pull and filing has a client of its own.
_httpx_context = cache(httpx.create_ssl_context)


def bounded_client(
    max_bytes: int, verify: ssl.SSLContext | None = None, trust_env: bool = True, **options: Any
) -> httpx.Client:
    options |= {"verify": verify or _httpx_context(trust_env=trust_env), "trust_env": trust_env}
    client = httpx.Client(event_hooks={"response": [partial(_bound, max_bytes)]}, **options)
    client.headers["Accept-Encoding"] = "gzip"
    return client


def allow_any_size(response: httpx.Response) -> None:
    """For an answer that is never held whole. Its compression is still bounded."""
    cast(_BoundedStream, response.stream).max_bytes = math.inf


def json_in(response: httpx.Response) -> Json:
    """Empty unless the answer is a JSON object."""
    try:
        body = response.json()
    except ValueError, RecursionError:
        return {}
    return body if isinstance(body, dict) else {}


def _bound(max_bytes: int, response: httpx.Response) -> None:
    packing, length = response.headers.pop("Content-Encoding", ""), response.headers.get("Content-Length", "")
    raw = cast(httpx.SyncByteStream, response.stream)
    response.stream = _BoundedStream(raw, packing.lower(), int(length) if length.isdecimal() else 0, max_bytes)


class _BoundedStream(httpx.SyncByteStream):
    def __init__(self, raw: httpx.SyncByteStream, packing: str, announced_bytes: int, max_bytes: float) -> None:
        self.max_bytes = max_bytes
        self._raw = raw
        self._packing = packing
        self._announced_bytes = announced_bytes

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._raw if self._packing in ("", "identity") else self._inflated():
            if max(size := size + len(chunk), self._announced_bytes) > self.max_bytes:
                raise AnswerRefused(f"the answer is larger than {self.max_bytes / 2**20:g} MiB")
            yield chunk

    def close(self) -> None:
        self._raw.close()

    def _inflated(self) -> Iterator[bytes]:
        inflater, packed_bytes, unpacked_bytes = zlib.decompressobj(_GZIP_OR_ZLIB), 0, 0
        for packed in self._raw:
            packed_bytes += len(packed)
            chunk = b""
            # A full chunk may leave more to come of what has been taken in already.
            while packed or (len(chunk) == _CHUNK_BYTES and not inflater.eof):
                inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if inflater.eof else inflater
                try:
                    chunk = inflater.decompress(packed, _CHUNK_BYTES)
                except zlib.error:
                    raise AnswerRefused("the answer is packed, but not as sound gzip") from None
                packed = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                if is_too_compressed(packed_bytes, unpacked_bytes := unpacked_bytes + len(chunk)):
                    raise AnswerRefused(TOO_COMPRESSED)
                yield chunk
        if packed_bytes and not inflater.eof:
            raise AnswerRefused("the answer's gzip data is cut short")
