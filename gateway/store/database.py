"""SQLite or PostgreSQL behind one interface. What differs between them is here and in `locks.py`."""

import fcntl
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from itertools import batched
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

from sqlalchemy import (
    ColumnElement,
    Connection,
    Dialect,
    Engine,
    Insert,
    Row,
    Select,
    Table,
    Update,
    create_engine,
    event,
    make_url,
)
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlmodel import Session

from fhir_mapping.errors import ChartgateError
from gateway.home import private

# PostgreSQL's codes for a serialisation failure, a deadlock and a key that another writer has just taken.
_LOST_RACE = {"40001", "40P01", "23505"}
# PostgreSQL's code for a write to a standby, as after a failover.
_READ_ONLY = "25006"
# Both ends notice within half a minute that the other's machine has died, which frees its locks.
_CLIENT_PATIENCE = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_SESSION_SETTINGS = """
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_user_timeout = 30000;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# SQLite may take no more in one statement, and PostgreSQL takes only twice as many.
_MOST_PARAMETERS = 32_766


class StoreUnavailable(ChartgateError):
    """The database cannot be reached or written. A transaction is kept whole or not at all."""

    is_free_of_records = True


class Database:
    def __init__(self, file: Path, url: str | None) -> None:
        self.is_shared = bool(url)
        self._turnstile = None if url else file.with_suffix(".lock")
        self.engine = _postgresql(url) if url else _sqlite(file)
        event.listen(self.engine, "handle_error", _raise_if_unavailable)
        self._engines = {
            level: self.engine.execution_options(isolation_level=level) if url else self.engine
            for level in ("SERIALIZABLE", "REPEATABLE READ", "READ COMMITTED")
        }

    def close(self) -> None:
        self.engine.dispose()

    def snapshot(self) -> Session:
        return Session(self._engines["REPEATABLE READ"], expire_on_commit=False)

    @contextmanager
    def writing(self, isolation: str = "SERIALIZABLE") -> Iterator[Session]:
        """Writers behave as if one at a time: SQLite's take turns, and PostgreSQL fails the loser of a race."""
        with self._turn(), Session(self._engines[isolation], expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self._turnstile is None:
            yield
            return
        # The kernel wakes a waiter at once. SQLite's own waiting sleeps, and lets a bulk load starve a feed.
        try:
            lock = open(self._turnstile, "ab", buffering=0, opener=private)  # noqa: SIM115
        except OSError as error:
            raise StoreUnavailable(str(self._turnstile), str(error.strerror)) from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def lost_race(error: BaseException) -> bool:
    return isinstance(error, DBAPIError) and getattr(error.orig, "sqlstate", None) in _LOST_RACE


def unavailable(error: DBAPIError) -> StoreUnavailable:
    # Only the first line: the driver's details can quote a row.
    return StoreUnavailable("the database", str(error.orig).partition("\n")[0])


def _raise_if_unavailable(context: ExceptionContext) -> None:
    error = context.sqlalchemy_exception
    if not isinstance(error, DBAPIError) or context.is_pre_ping or lost_race(error):
        return
    if isinstance(error, OperationalError | InterfaceError) or getattr(error.orig, "sqlstate", None) == _READ_ONLY:
        raise unavailable(error) from None


def execute_many(connection: Connection, statement: Insert | Update, rows: list[dict[str, Any]]) -> None:
    """Straight to the driver: our values need no conversion, and preparing each row would cost more than storing it."""
    sql, in_order = _compiled(connection.dialect, statement, tuple(rows[0]))
    connection.exec_driver_sql(sql, list(map(in_order, rows)) if in_order else rows)


@lru_cache(maxsize=256)
def _compiled(
    dialect: Dialect, statement: Insert | Update, columns: tuple[str, ...]
) -> tuple[str, Callable[..., Any] | None]:
    compiled = statement.compile(dialect=dialect, column_keys=list(columns), for_executemany=True)
    return str(compiled), itemgetter(*compiled.positiontup) if compiled.positiontup else None


@dataclass(frozen=True, eq=False)
class Lookup:
    """The rows of a query whose `key` is among some values. Every commit makes several, so these too go straight."""

    query: Select[Any]
    key: ColumnElement[Any]

    def rows(self, connection: Connection, values: Collection[str | bytes]) -> Sequence[Row[Any]]:
        mark, rows = "?" if connection.dialect.positional else "%s", list[Row[Any]]()
        for some in batched(dict.fromkeys(values), _MOST_PARAMETERS):
            sql = f"{_up_to_values(connection.dialect, self)} IN ({','.join([mark] * len(some))})"
            rows += connection.exec_driver_sql(sql, tuple(some)).all()
        return rows


@lru_cache(maxsize=256)
def _up_to_values(dialect: Dialect, lookup: Lookup) -> str:
    return str(lookup.query.where(lookup.key).compile(dialect=dialect))


@cache
def upsert(dialect: str, table: Table) -> Insert:
    statement, keys = _insert(dialect, table), [column.name for column in table.primary_key]
    if others := {column.name: statement.excluded[column.name] for column in table.c if column.name not in keys}:
        return cast(Insert, statement.on_conflict_do_update(index_elements=keys, set_=others))
    return insert_if_new(dialect, table)


@cache
def insert_if_new(dialect: str, table: Table) -> Insert:
    return cast(Insert, _insert(dialect, table).on_conflict_do_nothing())


def _insert(dialect: str, table: Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


def _sqlite(file: Path) -> Engine:
    if not file.exists():
        file.touch(mode=0o600)
    engine = create_engine(
        make_url("sqlite://").set(database=str(file)),
        connect_args={"isolation_level": None, "timeout": 30},
        hide_parameters=True,
        max_overflow=-1,
    )

    # Checkpoints are left to the commits, which take turns. Before SQLite 3.51.3, one from another connection can
    # race a commit and corrupt the file (sqlite.org/wal.html, "The WAL-Reset Bug").
    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in ("page_size=8192", "journal_mode=WAL", "synchronous=FULL", "cache_size=-32000"):
            connection.execute(f"PRAGMA {pragma}")

    # Left to itself the driver begins only at the first write, after the reads that the write relies on.
    event.listen(engine, "begin", lambda connection: connection.connection.driver_connection.execute("BEGIN"))
    return engine


def _postgresql(url: str) -> Engine:
    try:
        if make_url(url).get_backend_name() not in ("postgresql", "postgres"):
            raise ArgumentError
        address = make_url(url).set(drivername="postgresql+psycopg")
        # The driver would take the password's last part for the host, and quote it in the log.
        if "@" in (address.host or ""):
            raise ChartgateError("database_url", "its password has an @", "write that as %40")
        patience = {name: value for name, value in _CLIENT_PATIENCE.items() if name not in address.query}
        # A thread never waits for a connection, so that a busy console cannot hold up an ACK.
        engine = create_engine(
            address, connect_args=patience, hide_parameters=True, pool_pre_ping=True, pool_size=10, max_overflow=-1
        )
    except ArgumentError, ValueError:
        raise ChartgateError("database_url", "not a postgresql:// URL", "leave it out to use SQLite") from None
    except ImportError:
        raise ChartgateError("database_url", "the driver is missing", "install the `postgres` extra") from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # Whatever the server's default, an ACK must follow a commit that is on its disk.
        connection.execute(_SESSION_SETTINGS)
        connection.commit()

    return engine
