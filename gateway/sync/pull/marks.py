"""How far the pulls from a source have got, so that the next one, or one that follows a crash, goes on from there."""

from datetime import datetime, timedelta

from sqlmodel import select

from fhir_mapping.times import stamp
from gateway.store.store import Store
from gateway.store.tables import PullMark

# A server stamps a write before it commits it, so a slow one can surface behind the mark.
OVERLAP = timedelta(minutes=2)


class Marks:
    """Each mark is a name and a text: mostly a time on the server's clock."""

    def __init__(self, store: Store, source: str) -> None:
        self._store = store
        self._source = source

    def get(self, name: str) -> str:
        with self._store.database.snapshot() as session:
            return session.exec(select(PullMark.value).filter_by(source=self._source, name=name)).first() or ""

    def set(self, marks: dict[str, str]) -> None:
        rows = [PullMark(source=self._source, name=name, value=value) for name, value in marks.items()]
        self._store.write(lambda transaction: [transaction.session.merge(row) for row in rows])

    def is_within(self, name: str, period: timedelta, now: datetime) -> bool:
        return self.get(name) >= stamp(now - period)

    def since(self, name: str) -> str:
        """The mark as a search parameter, or nothing if there is no mark."""
        mark = self.get(name)
        return f"{datetime.fromisoformat(mark) - OVERLAP:%Y-%m-%dT%H:%M:%SZ}" if mark else ""
