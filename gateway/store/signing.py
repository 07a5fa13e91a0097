"""The signatures of events and the hash chain over them, under a key that the database never sees."""

import hmac
import os
from collections.abc import Iterable, Mapping
from hashlib import sha256
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec.json import encode

from fhir_mapping.errors import ChartgateError
from gateway.home import private
from gateway.settings.operations import key_from_hex

Row = Mapping[Any, Any]

_SIGNED_OF_EVENT = itemgetter(
    "id", "at", "actor", "role", "action", "record", "document", "page", "version", "priority", "cause", "covers"
)
# The columns that an event vouches for. The others are bookkeeping, and `digest` stands for `content`.
COVERED = {
    "versions": itemgetter("source", "type", "id", "number", "record", "late", "digest"),
    "pages": itemgetter("id", "number", "record", "document", "key", "status", "priority", "at", "writer", "digest"),
    "messages": itemgetter("id", "received_at", "digest"),
    "links": itemgetter("record", "number", "chart", "reason"),
}
_WHERE_TO_GET_IT = "restore it, or copy it from a machine that has it"


def fingerprint(table: str, row: Row) -> bytes:
    return encode((table, COVERED[table](row)))


def cover(fingerprints: Iterable[bytes]) -> bytes:
    return sha256(b"\n".join(sorted(fingerprints))).digest()


class Signer:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self.key_id = hmac.digest(key, b"key id", "sha256").hex()[:16]

    @classmethod
    def load(cls, file: Path) -> Signer:
        try:
            return cls(key_from_hex(file.read_text("ascii")))
        except OSError, ValueError:
            raise ChartgateError(str(file), "the store's audit key cannot be read", _WHERE_TO_GET_IT) from None

    def save(self, file: Path) -> None:
        with open(file, "x", encoding="ascii", opener=private) as out:
            print(self._key.hex(), file=out, flush=True)
            os.fsync(out)

    def secret_for(self, purpose: str) -> str:
        return hmac.digest(self._key, b"secret" + purpose.encode(), "sha256").hex()

    def sign(self, event: Row) -> bytes:
        return hmac.digest(self._key, b"event" + encode(_SIGNED_OF_EVENT(event)), "sha256")

    def chain(self, previous: bytes, position: int, signature: bytes) -> bytes:
        return hmac.digest(self._key, b"chain%b%020d%b" % (previous, position, signature), "sha256")
