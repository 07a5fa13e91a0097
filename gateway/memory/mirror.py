"""Writes the tree as real files, for grep and for agents that read files."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal
from gateway.home import private
from gateway.memory.files import File, tree_files
from gateway.memory.tree import MANIFEST
from gateway.store.directory import admit
from gateway.store.store import Store

LEDGER = ".chartgate-mirror"
"""The digest and path of each file that the mirror wrote. Only those are ever replaced or deleted."""


def write_mirror(store: Store, principal: Principal, folder: Path) -> int:
    """Bring `folder` up to date, and return how many files the tree has."""
    admit(store, principal, "read", "demographics")
    try:
        with closing(tree_files(store, principal)) as files:
            return _Mirror(folder).update(files)
    except OSError as error:
        raise ChartgateError(str(error.filename or folder), str(error.strerror)) from None


class _Mirror:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder.resolve()
        self._ledger = self._folder / LEDGER
        rows = self._ledger.read_text("utf-8", "replace").splitlines() if self._ledger.exists() else []
        self._written = set(rows)

    def update(self, files: Iterator[File]) -> int:
        kept = {}
        # Each file is entered before it is written, so a run that is killed leaves none that the next takes as foreign.
        with open(self._ledger, "a", 1, "utf-8", opener=_private_and_no_link) as ledger:
            for path, text in files:
                file, content = self._folder / path, text.encode()
                kept[path] = row = _row(path, content)
                if file.name == MANIFEST:
                    _refuse_link(file.parent)
                    file.parent.mkdir(mode=0o700, exist_ok=True)
                if (held := _held(file)) != content:
                    self._check_is_ours(path, held)
                    ledger.write(f"{row}\n")
                    _replace(file, content)
        for stale in {row.partition(" ")[2] for row in self._written} - kept.keys():
            self._remove(stale)
        _replace(self._ledger, "".join(f"{row}\n" for row in kept.values()).encode())
        return len(kept)

    def _check_is_ours(self, path: str, held: bytes | None) -> None:
        if held is not None and _row(path, held) not in self._written:
            cause = "this file was not written by the mirror, or has been edited since"
            raise ChartgateError(str(self._folder / path), cause, "move it, or mirror to an empty folder")

    def _remove(self, path: str) -> None:
        file = self._folder / path
        is_inside = file.resolve() == file and file.is_relative_to(self._folder)
        if is_inside and file.is_file() and _row(path, file.read_bytes()) in self._written:
            file.unlink()
            with suppress(OSError):  # A folder that still holds anything stays.
                for parent in PurePosixPath(path).parents[:-1]:
                    (self._folder / parent).rmdir()


def _row(path: str, content: bytes) -> str:
    return f"{sha256(content).hexdigest()[:32]} {path}"


def _private_and_no_link(path: str, flags: int) -> int:
    return private(path, flags | os.O_NOFOLLOW)


def _refuse_link(path: Path) -> None:
    if path.is_symlink():
        raise ChartgateError(str(path), "a link is in the way", "remove it, or mirror to an empty folder")


def _held(file: Path) -> bytes | None:
    if not os.path.lexists(file):
        return None
    _refuse_link(file)
    return file.read_bytes()


def _replace(file: Path, content: bytes) -> None:
    """A reader sees the old page or the new one, never half of one."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    with open(draft, "xb", opener=private) as out:
        out.write(content)
    draft.replace(file)
