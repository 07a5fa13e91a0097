"""The files in a folder or a zip archive, which is never unpacked to disk."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from connectors.compression import TOO_COMPRESSED, is_too_compressed
from connectors.files import UnreadableFile

MAX_MEMBERS = 100_000
MAX_UNPACKED_BYTES = 64 * 2**30

_ENCRYPTED = 0x1


@dataclass(frozen=True)
class Member:
    path: PurePath
    """Within an archive, the archive's own path comes first."""
    size: int
    opener: Callable[[], IO[bytes]]

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with _naming_damage(self.path), self.opener() as stream:
            yield stream


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def members_of(path: Path, open_archives: ExitStack) -> list[Member]:
    """A file that is no archive is its own one member. An archive inside an archive is not opened."""
    with _naming_damage(path):
        if not is_archive(path):
            return [Member(path, path.stat().st_size, lambda: path.open("rb"))]
        archive = open_archives.enter_context(ZipFile(path))
    entries = sorted((entry for entry in archive.infolist() if _is_visible(entry)), key=lambda entry: entry.filename)
    if objection := _objection(entries, path.stat().st_size):
        raise UnreadableFile(str(path), objection, "if you trust it, unpack it and import the folder")
    return [Member(PurePath(f"{path}/{e.filename}"), e.file_size, partial(archive.open, e)) for e in entries]


def _is_visible(entry: ZipInfo) -> bool:
    return not entry.filename.endswith("/") and not PurePath(entry.filename).name.startswith(".")


def _objection(entries: list[ZipInfo], packed_bytes: int) -> str:
    """The declared sizes can be relied on, because zipfile reads no further than they say."""
    unpacked_bytes = sum(entry.file_size for entry in entries)
    if len(entries) > MAX_MEMBERS or unpacked_bytes > MAX_UNPACKED_BYTES:
        return f"it holds over {MAX_MEMBERS:,} files, or over {MAX_UNPACKED_BYTES >> 30} GiB"
    if is_too_compressed(packed_bytes, unpacked_bytes, allowance=2**20):
        return TOO_COMPRESSED
    if any(entry.flag_bits & _ENCRYPTED or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        return "it is encrypted, or compressed in an unusual way"
    return ""


@contextmanager
def _naming_damage(path: PurePath) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, BadZipFile, NotImplementedError, zlib.error) as error:
        raise UnreadableFile(str(path), getattr(error, "strerror", None) or f"damaged zip data ({error})") from None
