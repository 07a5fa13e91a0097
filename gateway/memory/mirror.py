"""Writes the tree as real files, for grep and for agents that read files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePosixPath

from fhir_mapping.errors import ChartgateError
from fhir_mapping.pages.markdown import markdown
from gateway.access.policy import Principal
from gateway.home import private
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.memory.pages.chart import chart_folder
from gateway.memory.pages.patients import ListedChart
from gateway.memory.tree import MANIFEST, top_folder
from gateway.store.store import Store

LEDGER = ".chartgate-mirror"
"""The digest and path of each file that the mirror wrote. Only those are ever replaced or deleted."""

File = tuple[PurePosixPath, str]


def write_mirror(store: Store, principal: Principal, folder: Path) -> int:
    """Bring `folder` up to date, and return how many files the tree has."""
    with store.read(principal, "demographics", page="mirror") as session:
        try:
            return _Mirror(folder).update(_files(store, principal, top_folder(store, session), PurePosixPath()))
        except OSError as error:
            raise ChartgateError(str(error.filename or folder), str(error.strerror)) from None


def _files(store: Store, principal: Principal, node: Node, path: PurePosixPath) -> Iterator[File]:
    if isinstance(node, ListedChart):
        with store.read_chart(principal, node.name, "", page="mirror") as chart:
            yield from _files(store, principal, chart_folder(chart), path)
    elif isinstance(node, Folder):
        yield path / MANIFEST, markdown(node.manifest(""))
        for child in node.children:
            yield from _files(store, principal, child, path / child.file_name)
    else:
        yield from _pages(node, path)


def _pages(sheet: Sheet, path: PurePosixPath) -> Iterator[File]:
    number = 1
    while page := sheet.page("", number):
        yield path, markdown(page)
        path, number = path.parent / page.continued_in, number + 1


class _Mirror:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder.resolve()
        self._ledger = self._folder / LEDGER
        self._made = {self._folder}
        rows = self._ledger.read_text("utf-8", "replace").splitlines() if self._ledger.exists() else []
        self._written = set(rows)

    def update(self, files: Iterator[File]) -> int:
        kept = {}
        # Each file is entered before it is written, so a run that is killed leaves none that the next takes as foreign.
        with open(self._ledger, "a", 1, "utf-8", opener=_private_and_no_link) as ledger:
            for path, text in files:
                content = text.encode()
                kept[str(path)] = row = _row(str(path), content)
                if (held := self._held(self._place(path))) != content:
                    self._check_is_ours(path, held)
                    print(row, file=ledger)
                    _replace(self._folder / path, content)
        for stale in {row.partition(" ")[2] for row in self._written} - kept.keys():
            self._remove(stale)
        _replace(self._ledger, "".join(f"{row}\n" for row in kept.values()).encode())
        return len(kept)

    def _place(self, path: PurePosixPath) -> Path:
        """Folders come before their files, so only the last can be missing."""
        file = self._folder / path
        if file.parent not in self._made:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            self._made.add(file.parent)
        if file.is_symlink() or file.parent.is_symlink():
            raise ChartgateError(str(file), "a link is in the way", "remove it, or mirror to an empty folder")
        return file

    def _held(self, file: Path) -> bytes | None:
        return file.read_bytes() if file.exists() else None

    def _check_is_ours(self, path: PurePosixPath, held: bytes | None) -> None:
        if held is not None and _row(str(path), held) not in self._written:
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


def _replace(file: Path, content: bytes) -> None:
    """A reader sees the old page or the new one, never half of one."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    with open(draft, "xb", opener=private) as out:
        out.write(content)
    draft.replace(file)
