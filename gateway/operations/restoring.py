"""Puts a backup in a new home, or a home's SQLite store in PostgreSQL."""

from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr
from sqlalchemy import delete
from sqlmodel import col, select

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal
from gateway.home import Home
from gateway.operations.backup import STORE_FILE, checked_manifest, copy_privately, flush_to_disk, naming_os_errors
from gateway.settings import Settings, load_settings
from gateway.settings.agents import AgentSettings
from gateway.store.copying import copy_store
from gateway.store.database import Database
from gateway.store.store import Store
from gateway.store.tables import Filing, Process, PullMark
from gateway.store.tables.accounts import SignIn
from gateway.store.transaction import Transaction
from gateway.sync.push.outbox import RESTORED
from gateway.sync.push.states import move


def restore(home: Home, principal: Principal, folder: Path) -> str:
    """Returns when the backup was made. The home's own settings, if it has any, say which database gets the store."""
    manifest = checked_manifest(folder)
    places = {name: home.database_file.name if name == STORE_FILE else name for name in manifest.sha256}
    if home.settings_file.exists():
        places.pop(home.settings_file.name, None)
    if taken := [place for place in places.values() if (home.path / place).exists()]:
        raise ChartgateError(str(home.path), f"{taken[0]} is there already", "restore into a new home")
    home.create()
    with naming_os_errors(home.path), TemporaryDirectory(prefix="restoring-", dir=home.path) as scratch:
        stage = Home(Path(scratch))
        for name, place in places.items():
            copy_privately(folder / name, stage.path / place)
        settings = load_settings(home if home.settings_file.exists() else stage)
        with _sqlite_store(stage, settings) as store:
            store.write(partial(_allow_for_the_gap, principal, manifest.made_at))
        if settings.database_url:
            _copy_to_postgresql(stage, settings.database_url)
            del places[STORE_FILE]
        _move_in(stage, home, list(places.values()))
    return manifest.made_at


def move_to_postgresql(home: Home, principal: Principal) -> Path:
    """Returns where the SQLite file has been set aside."""
    settings, file = load_settings(home), home.database_file
    if not settings.database_url:
        raise ChartgateError("database_url", "it is not set", "set it to an empty PostgreSQL database")
    if not file.exists():
        raise ChartgateError(str(file), "there is no SQLite store to move")
    with _sqlite_store(home, settings) as store:
        store.write(lambda transaction: transaction.write(principal, "administer", "backups", page="move begun"))
    # The last to close the file removes its log.
    if Path(f"{file}-wal").exists():
        raise ChartgateError(str(file), "it is in use", "stop `serve`, `worker` and any import first")
    _copy_to_postgresql(home, settings.database_url)
    return file.rename(file.with_suffix(".db.moved"))


def _sqlite_store(home: Home, settings: Settings) -> Store:
    """Opening it checks its key and brings it to today's format. That takes none of the site's plug-ins."""
    return Store(home, settings=settings.model_copy(update={"database_url": None, "agents": AgentSettings()}))


def _copy_to_postgresql(home: Home, url: SecretStr) -> None:
    file = home.database_file
    with closing(Database(file, None)) as source, closing(Database(file, url.get_secret_value())) as target:
        copy_store(source, target)


def _move_in(stage: Home, home: Home, names: list[str]) -> None:
    """The store goes last: until it is there, the checkpoints keep an empty one from being made."""
    for name in sorted(names, key=lambda name: name == home.database_file.name):
        (home.path / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        flush_to_disk((stage.path / name).rename(home.path / name))
    flush_to_disk(home.path)


def _allow_for_the_gap(principal: Principal, made_at: str, transaction: Transaction) -> None:
    """Since the backup, any note in it may have been filed, and anyone may have signed out."""
    event = transaction.write(principal, "administer", "backups", page=f"restored to {made_at}")
    for filing in transaction.session.exec(select(Filing).where(col(Filing.state).in_(("waiting", "sending")))).all():
        move(transaction, principal, filing, "unknown")
        filing.problem, filing.due_at = "it may have been filed after the backup was made", ""
    transaction.session.merge(PullMark(source="", name=RESTORED, value=event))
    for table in (Process, SignIn):
        transaction.execute(delete(table))
