"""A backup is a folder: the store as a SQLite file, whichever database it came from, and the home's own files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from gateway.access.policy import Principal
from gateway.home import Home
from gateway.store.copying import copy_to_file
from gateway.store.migrations import FORMAT
from gateway.store.store import Store

MANIFEST = "backup.json"
# Not the name that a home gives it, so that no command takes a backup for a live store.
STORE_FILE = "store.db"
MAX_MANIFEST_BYTES = 2**20


class Manifest(msgspec.Struct):
    format: str
    made_at: str
    sha256: dict[str, str]


def back_up(store: Store, principal: Principal, folder: Path) -> Manifest:
    """Gateways may be running. The folder appears only once it is whole and on the disk."""
    if folder.exists():
        raise ChartgateError(str(folder), "it exists already", "name a new folder")
    # Not made here: it may be a disk that is not mounted.
    if not folder.parent.is_dir():
        raise ChartgateError(str(folder.parent), "there is no such folder to put the backup in", "create it first")
    store.write(lambda transaction: transaction.write(principal, "administer", "backups", page="backed up"))
    store.seal_and_witness()
    with naming_os_errors(folder), TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        Home(draft := Path(scratch, "backup")).create()
        # The checkpoints go first, so that none is ahead of the copy of the store.
        for file in _own_files(store):
            copy_privately(file, draft / file.relative_to(store.home.path))
        store.signer.save(Home(draft).audit_key_file)
        made_at = stamp(store.clock())
        copy_to_file(store.database, draft / STORE_FILE)
        manifest = Manifest(FORMAT, made_at, {str(f.relative_to(draft)): _digest(f) for f in _files_in(draft)})
        (draft / MANIFEST).touch(mode=0o600)
        (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
        flush_to_disk(*draft.rglob("*"), draft)
        flush_to_disk(draft.rename(folder).parent)
    return manifest


def checked_manifest(folder: Path) -> Manifest:
    with naming_os_errors(folder):
        manifest = _read_manifest(folder / MANIFEST)
        present = {str(file.relative_to(folder)): file for file in _files_in(folder)}
        for name in {STORE_FILE, *manifest.sha256}:
            if name not in present or _digest(present[name]) != manifest.sha256.get(name):
                raise ChartgateError(str(folder / name), "it is missing or damaged", "use another backup")
    return manifest


def copy_privately(source: Path, target: Path) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    target.touch(mode=0o600)
    shutil.copyfile(source, target)


def flush_to_disk(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def naming_os_errors(where: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ChartgateError(str(where), str(error.strerror)) from None


def _own_files(store: Store) -> set[Path]:
    home = store.home
    plugins = (Path(os.path.normpath(home.path / plugin)) for plugin in store.settings.agents.plugins)
    files = {home.settings_file, home.checkpoint_file, *home.client_key_files(), *plugins}
    return {file for file in files if file.is_file() and file.is_relative_to(home.path)}


def _read_manifest(file: Path) -> Manifest:
    try:
        with file.open("rb") as stream:
            return msgspec.json.decode(stream.read(MAX_MANIFEST_BYTES), type=Manifest)
    except FileNotFoundError, NotADirectoryError, ValueError, RecursionError:
        raise ChartgateError(str(file.parent), f"not a backup: it has no readable {MANIFEST}") from None


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()
