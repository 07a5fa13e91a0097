"""The one door for writes: each is authorised, signed as an event, and wakes its subscribers in the same commit."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, Executable, Result, Row, Table, bindparam, insert, select, true
from sqlmodel import Session, SQLModel

from fhir_mapping.times import stamp
from gateway.access.policy import Principal, authorise
from gateway.access.roles import Action, Queue, Role
from gateway.store.database import Lookup, execute_many, insert_if_new, upsert
from gateway.store.signing import Signer, cover, fingerprint
from gateway.store.tables import AuthoredPage, Document, Event, Record, Run, new_id, table_of
from gateway.store.tables.agents import OPEN_STATUS
from skills.contract import PRIORITIES, Priority
from skills.tables import Tables

Values = dict[str, Any]

LONGEST_CHAIN = 8
"""Of agents waking agents. The run after that is parked, for a person to look at."""

_documents, _events = table_of(Document), table_of(Event)
_COUNTERS = Lookup(select(_documents), _documents.c.record)
_pages, _own, _kin = table_of(AuthoredPage), table_of(Record), table_of(Record).alias()
_STATUSES = (
    select(_own.c.id, _pages.c.document, _pages.c.status)
    .where(_own.c.id.in_(bindparam("records", expanding=True)), _kin.c.chart == _own.c.chart)
    # Written so that no planner prefers the index by status, which spans all charts.
    .where(_pages.c.record == _kin.c.id, _pages.c.current == true(), (_pages.c.document + "").in_(OPEN_STATUS))
    .distinct()
)
_INSERTS = {table: insert(table) for table in SQLModel.metadata.sorted_tables}


class Transaction:
    """Rows are gathered and written together, so that a batch costs few statements. A query sees them all."""

    def __init__(
        self, session: Session, signer: Signer, moment: datetime, roles: Mapping[str, Role], tables: Tables
    ) -> None:
        self.tables = tables
        self.roles = roles
        self.moment = moment
        self.now = stamp(moment)
        self.woke_agents = False
        self.depth = 0
        """That of the runs which this transaction starts."""
        self._session = session
        self._connection = session.connection()
        self._signer = signer
        self._inserts: dict[Table, list[Values]] = defaultdict(list)
        self._upserts: dict[Table, dict[Any, Values]] = defaultdict(dict)
        self._if_open: list[tuple[str, set[str], Callable[[], None]]] = []
        self._runs: list[Values] = []
        self._counters: dict[str, dict[str, int]] = {}

    @property
    def session(self) -> Session:
        self.flush()
        return self._session

    def execute(self, statement: Executable, parameters: Values | list[Values] | None = None) -> Result[Any]:
        self.flush()
        return self._connection.execute(statement, parameters)

    def look_up(self, lookup: Lookup, values: Collection[str | bytes]) -> Sequence[Row[Any]]:
        self.flush()
        return lookup.rows(self._connection, values)

    def insert(self, table: Table, row: Values) -> None:
        self._inserts[table].append(row)

    def upsert(self, table: Table, key: object, row: Values) -> None:
        self._upserts[table][key] = row

    def flush(self) -> None:
        connection = self._connection
        for table, rows in self._inserts.items():
            execute_many(connection, _INSERTS[table], rows)
        for table, keyed in self._upserts.items():
            execute_many(connection, upsert(connection.dialect.name, table), list(keyed.values()))
        if self._if_open:
            self._wake_where_open(connection)
        if self._runs:
            execute_many(connection, insert_if_new(connection.dialect.name, table_of(Run)), self._runs)
        self._runs.clear()
        self._inserts.clear()
        self._upserts.clear()

    def load_counters(self, records: Collection[str], are_new: bool = False) -> None:
        unseen = [record for record in records if record not in self._counters]
        self._counters.update({record: {} for record in unseen})
        if unseen and not are_new:
            for counter in self.look_up(_COUNTERS, unseen):
                self._counters[counter.record][counter.name] = counter.version

    def write(
        self,
        principal: Principal,
        action: Action,
        document: str,
        rows: Sequence[tuple[Table, Values]] = (),
        *,
        record: str = "",
        chart: str = "",
        page: str = "",
        priority: Priority | None = None,
        cause: str = "",
    ) -> str:
        """Add `rows` to a document under one event, and return its id. Without a priority it wakes nobody."""
        authorise(principal, action, chart, document)
        event = self.note(
            *(principal, action, record, document, page),
            version=self._next_version(record, document) if record else 0,
            priority=priority or "",
            cause=cause,
            covers=cover(fingerprint(str(table.name), row) for table, row in rows),
        )
        for table, row in rows:
            row["event"] = event
            self._inserts[table].append(row)
        if priority:
            self._wake(principal, record, document, priority, event)
        return event

    def note(self, principal: Principal, action: str, record: str, document: str, page: str, **facts: Any) -> str:
        """Record an event. Called alone, it is for those that change nothing: reads and refusals."""
        event = {
            "id": new_id(),
            "at": self.now,
            "actor": principal.name,
            "role": principal.role,
            "action": action,
            "record": record,
            "document": document,
            "page": page,
            "version": 0,
            "priority": "",
            "cause": "",
            "covers": cover(()),
            **facts,
        }
        event["signature"] = self._signer.sign(event)
        self._inserts[_events].append(event)
        return str(event["id"])

    def start_run(self, role: str, record: str, document: str, priority: Priority, cause: str, queue: Queue) -> None:
        rank = PRIORITIES.index(priority)
        run = Run(id=new_id(), role=role, record=record, cause=cause, queue=queue, rank=rank, created_at=self.now)
        run.document, run.depth = document, self.depth
        if self.depth >= LONGEST_CHAIN and queue != "emergency":
            run.state, run.problem = "parked", f"{LONGEST_CHAIN} agents had woken each other in a row"
        elif priority == "routine" and queue != "model":
            run.gathers = f"{role} {record} {document}"
        self._runs.append(run.model_dump())
        self.woke_agents = True

    def _next_version(self, record: str, document: str) -> int:
        self.load_counters([record])
        version = self._counters[record][document] = self._counters[record].get(document, 0) + 1
        self.upsert(_documents, (record, document), {"record": record, "name": document, "version": version})
        return version

    def _wake(self, writer: Principal, record: str, document: str, priority: Priority, cause: str) -> None:
        for name, role in self.roles.items():
            if name != writer.role and (needs := {each.while_open for each in role.woken_by(document, priority)}):
                queue = "general" if priority == "routine" else role.queue
                start = partial(self.start_run, name, record, document, priority, cause, queue)
                start() if "" in needs else self._if_open.append((record, needs, start))

    def _wake_where_open(self, connection: Connection) -> None:
        """One query for the whole batch."""
        rows = connection.execute(_STATUSES, {"records": list({record for record, *_ in self._if_open})})
        are_open = {(record, document) for record, document, status in rows if OPEN_STATUS.get(document) == status}
        for record, needs, start in self._if_open:
            if any((record, document) in are_open for document in needs):
                start()
        self._if_open.clear()
