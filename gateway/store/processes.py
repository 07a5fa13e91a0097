"""Which gateways and workers are running, on any machine."""

import os
import socket
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from msgspec.json import encode
from pydantic import SecretStr
from sqlalchemy import delete
from sqlmodel import Session, col, select

from fhir_mapping.times import stamp
from gateway.store.database import StoreUnavailable
from gateway.store.migrations import check_format
from gateway.store.store import Store
from gateway.store.tables import Process, new_id

GATEWAY_JOB = "gateway"
BEAT_SECONDS = 5
GONE_AFTER = timedelta(seconds=3 * BEAT_SECONDS)

_SHARED_BY_ALL = {"time_zone", "tables", "model", "agents"}
_SHARED_BY_GATEWAYS = {"paging", "sources", "senders", "destinations", "monitoring"}


class Heartbeat:
    """This process's row. It goes round `Store.write`, since it is no event and must never lose a race."""

    def __init__(self, store: Store, job: str) -> None:
        self._store = store
        self._job = job
        self._id = new_id()
        self._started_at = stamp(store.clock())

    def beat(self) -> None:
        try:
            with self._store.database.writing("READ COMMITTED") as session:
                check_format(session.connection())
                session.merge(self._row())
        except Exception:
            self._store.is_writable = False
            raise
        self._store.is_writable = True

    def close(self) -> None:
        long_gone = col(Process.seen_at) < stamp(self._store.clock() - timedelta(days=1))
        with suppress(StoreUnavailable), self._store.database.writing("READ COMMITTED") as session:
            session.exec(delete(Process).where((col(Process.id) == self._id) | long_gone))

    def _row(self) -> Process:
        return Process(
            id=self._id,
            job=self._job,
            host=socket.gethostname(),
            pid=os.getpid(),
            home=str(self._store.home.path),
            started_at=self._started_at,
            seen_at=stamp(self._store.clock()),
            is_paging=self._job == GATEWAY_JOB and bool(self._store.settings.paging.recipients),
            digests=encode({name: self._digest(value) for name, value in self._shared().items()}),
        )

    def _shared(self) -> dict[str, Any]:
        settings = self._store.settings
        if self._job != GATEWAY_JOB:
            return settings.model_dump(include=_SHARED_BY_ALL)
        keys = sorted(file.name for file in self._store.home.client_key_files())
        return settings.model_dump(include=_SHARED_BY_ALL | _SHARED_BY_GATEWAYS) | {"keys": keys}

    def _digest(self, value: Any) -> str:
        return self._store.signer.secret_for(encode(value, enc_hook=_revealed, order="sorted").decode())[:16]


def _revealed(value: object) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)


def live_processes(session: Session, now: datetime) -> list[Process]:
    live = select(Process).where(Process.seen_at > stamp(now - GONE_AFTER))
    return list(session.exec(live.order_by(Process.job, Process.id)))


def count_by_job(session: Session, now: datetime) -> Counter[str]:
    return Counter(process.job for process in live_processes(session, now))


def gateways_elsewhere(store: Store) -> list[Process]:
    """Those of other homes. For this home's own, its lock knows at once of a death that a heartbeat hides a while."""
    here = socket.gethostname(), str(store.home.path)
    with store.database.snapshot() as session:
        live = live_processes(session, store.clock())
    return [each for each in live if each.job == GATEWAY_JOB and (each.host, each.home) != here]


def is_served(store: Store) -> bool:
    return store.home.is_served() or bool(gateways_elsewhere(store))
