"""The append-only file of the chain's positions. It is outside the database, so it shows a cut-off tail."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gateway.home import private

_WHOLE_LINE = re.compile(rb"(\d{1,18}) ([0-9a-f]{64})\r?\n")


def append_checkpoint(file: Path, position: int, chain: bytes) -> None:
    line = f"{position} {chain.hex()}\n".encode()
    with open(file, "a+b", buffering=0, opener=private) as checkpoints:
        tail = os.pread(checkpoints.fileno(), len(line), max(checkpoints.tell() - len(line), 0))
        if tail != line:
            # A full disk can leave half a line, which must not become the beginning of this one.
            checkpoints.write(line if tail[-1:] in b"\n" else b"\n" + line)
            os.fsync(checkpoints)


def read_checkpoints(file: Path, size: int) -> Iterator[tuple[int, bytes]]:
    """Those within the file's first `size` bytes, in the order that they were written."""
    with file.open("rb") as checkpoints:
        while checkpoints.tell() < size and (line := checkpoints.readline(100)):
            if match := _WHOLE_LINE.fullmatch(line):
                yield int(match[1]), bytes.fromhex(match[2].decode())
