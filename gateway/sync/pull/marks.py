"""How far the pulls from a source have got, so that the next one, or one that follows a crash, goes on from there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from hashlib import sha256

from sqlmodel import select

from fhir_mapping.pages.values import time_text
from fhir_mapping.times import stamp
from gateway.store.store import Clock, Store
from gateway.store.tables import PullMark

# A server stamps a write before it commits it, so a slow one can surface behind the mark.
OVERLAP = timedelta(minutes=2)
RESUME_WITHIN = timedelta(days=1)


class Marks:
    """Each mark is a name and a text: mostly a time, on the server's `clock`."""

    def __init__(self, store: Store, source: str, clock: Clock | None = None) -> None:
        self._store = store
        self._source = source
        self._clock = clock or store.clock

    def now(self) -> str:
        return stamp(self._clock())

    def get(self, name: str) -> str:
        with self._store.database.snapshot() as session:
            return session.exec(select(PullMark.value).filter_by(source=self._source, name=name)).first() or ""

    def set(self, marks: dict[str, str]) -> None:
        rows = [PullMark(source=self._source, name=name, value=value) for name, value in marks.items()]
        self._store.write(lambda transaction: [transaction.session.merge(row) for row in rows])

    def is_within(self, name: str, period: timedelta) -> bool:
        return self.get(name) >= stamp(self._clock() - period)

    def since(self, name: str) -> str:
        """The mark as a search parameter, or nothing if there is no mark."""
        mark = self.get(name)
        return f"{datetime.fromisoformat(mark) - OVERLAP:%Y-%m-%dT%H:%M:%SZ}" if mark else ""

    @contextmanager
    def resumable(self, work: str, notify: Callable[[str], None]) -> Iterator[str]:
        """Yields when the same work began, if it was interrupted not long ago."""
        name = f"unfinished {sha256(work.encode()).hexdigest()[:16]}"
        resumed_from = self.get(name) if self.is_within(name, RESUME_WITHIN) else ""
        if resumed_from:
            notify(f"{self._source}: resuming the pull that began at {time_text(resumed_from)}")
        else:
            self.set({name: self.now()})
        yield resumed_from
        self.set({name: ""})
