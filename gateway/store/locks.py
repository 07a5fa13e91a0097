"""Locks on tasks, which hold across all the processes of a store and end with their holder."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import sha256
from threading import Lock

from sqlalchemy import BigInteger, Engine, func, literal, select

from gateway.home import Home, private
from gateway.store.database import StoreUnavailable
from gateway.store.store import Store

Confirm = Callable[[], None]
"""Raises StoreUnavailable if the lock has been lost, as it is when PostgreSQL restarts."""


class Taken(Exception):
    """Another thread or process is at the task."""


def exclusively(store: Store, task: str, wait: bool = True) -> AbstractContextManager[Confirm]:
    name = sha256(task.encode()).digest()[:8]
    if store.database.is_shared:
        return _advisory_lock(store.database.engine, int.from_bytes(name, signed=True), wait)
    return _file_lock(store.home, name.hex(), wait)


def unless_taken(store: Store, task: str, work: Callable[[], None]) -> None:
    with suppress(Taken), exclusively(store, task, wait=False):
        work()


@contextmanager
def _file_lock(home: Home, name: str, wait: bool) -> Iterator[Confirm]:
    with open(home.folder("locks") / name, "ab", opener=private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Taken from None
        yield lambda: None


@contextmanager
def _advisory_lock(engine: Engine, number: int, wait: bool) -> Iterator[Confirm]:
    key, one_thread = literal(number, BigInteger), Lock()
    with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:

        def confirm() -> None:
            with one_thread:
                # SQLAlchemy would connect again, and the new connection would hold no lock.
                if connection.invalidated:
                    raise StoreUnavailable("the database", "the connection that held a lock was lost")
                connection.execute(select(1))

        if wait:
            connection.execute(select(func.pg_advisory_lock(key)))
        elif not connection.scalar(select(func.pg_try_advisory_lock(key))):
            raise Taken
        try:
            yield confirm
        finally:
            if not connection.invalidated:
                connection.execute(select(func.pg_advisory_unlock(key)))
