"""Patient records, their identifiers and the charts that they form, as one transaction sees them."""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

from sqlalchemy import Row, bindparam, delete, func, select

from fhir_mapping.patients import Person
from gateway.access.policy import Principal
from gateway.store.database import Lookup
from gateway.store.tables import Identifier, Link, Record, table_of
from gateway.store.transaction import Transaction
from skills.contract import Priority

V2_SOURCE = "hl7v2"
"""All senders share one source, as they share the hospital's record numbers."""

LinkReason = Literal["number", "merge", "unmerge"]

Number = tuple[str, str]
"""An identifier's system and value."""

_records, _identifiers, _links = table_of(Record), table_of(Identifier), table_of(Link)
_BY_ID = Lookup(select(_records), _records.c.id)
_BY_CHART = select(_records).where(_records.c.chart == bindparam("chart")).order_by(_records.c.id)
_BY_VALUE = Lookup(
    select(_records, _identifiers.c.system, _identifiers.c.value, _identifiers.c.kind).join_from(
        _identifiers, _records, _identifiers.c.record == _records.c.id
    ),
    _identifiers.c.value,
)


def record_id(source: str, patient: str) -> str:
    """Known before the Patient arrives, so files load in any order."""
    return sha256(f"{len(source)}:{source}{patient}".encode()).hexdigest()[:16]


@dataclass
class PatientRecord:
    id: str
    source: str
    patient: str
    chart: str
    name: str = ""
    birth_date: str = ""


class Records:
    """Ask `load` and `load_numbers` for a whole batch first; what is asked for later is fetched one at a time."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._known: dict[str, PatientRecord | None] = {}
        self._holders: dict[Number, dict[str, str]] = {}
        self._without_identifiers: set[str] = set()

    def load(self, ids: Collection[str]) -> None:
        if unseen := [id for id in ids if id not in self._known]:
            found = [self._remember(row) for row in self._transaction.look_up(_BY_ID, unseen)]
            self._known.update(dict.fromkeys(set(unseen) - {record.id for record in found}))
        self._transaction.load_counters([id for id in ids if self._known[id]])

    def load_numbers(self, numbers: Collection[Number]) -> None:
        unseen: dict[Number, dict[str, str]] = {number: {} for number in numbers if number not in self._holders}
        if unseen:
            # None that is stored has a NUL, which PostgreSQL cannot even be asked about.
            values = [value for _, value in unseen if "\0" not in value]
            for row in self._transaction.look_up(_BY_VALUE, values):
                if (row.system, row.value) in unseen:
                    unseen[row.system, row.value][self._remember(row).id] = row.kind
            self._holders.update(unseen)

    def get(self, id: str) -> PatientRecord | None:
        if id not in self._known:
            self.load([id])
        return self._known[id]

    def ensure(self, source: str, patient: str) -> PatientRecord:
        id = record_id(source, patient)
        if existing := self.get(id):
            return existing
        record = self._known[id] = PatientRecord(id, source, patient, chart=id)
        self._without_identifiers.add(id)
        self._transaction.load_counters([id], are_new=True)
        self._save(record)
        return record

    def holders(self, number: Number) -> list[tuple[PatientRecord, str]]:
        """The records that carry this identifier, each with the kind that it gives it."""
        self.load_numbers([number])
        return [(record, kind) for id, kind in self._holders[number].items() if (record := self._known[id])]

    def in_chart(self, chart: str) -> list[PatientRecord]:
        return [self._remember(row) for row in self._transaction.execute(_BY_CHART, {"chart": chart})]

    def describe(self, record: PatientRecord, person: Person) -> None:
        record.name, record.birth_date = person.name, person.birth_date
        self._save(record)
        if record.id not in self._without_identifiers:
            self._transaction.execute(delete(_identifiers).where(_identifiers.c.record == record.id))
            for holders in self._holders.values():
                holders.pop(record.id, None)
        self._without_identifiers.discard(record.id)
        for system, value, kind in person.identifiers:
            self._transaction.insert(
                _identifiers, {"value": value, "system": system, "record": record.id, "kind": kind}
            )
            self._holders.get((system, value), {})[record.id] = kind

    def link(
        self, principal: Principal, records: list[PatientRecord], chart: str, reason: LinkReason, cause: str = ""
    ) -> None:
        """Move records to a chart, under one event. Their versions stay as they are."""
        rows = []
        for record in records:
            earlier = self._transaction.execute(select(func.count()).where(_links.c.record == record.id)).scalar_one()
            rows.append((_links, {"record": record.id, "number": earlier + 1, "chart": chart, "reason": reason}))
            record.chart = chart
            self._save(record)
        # A merge can bring together two drugs that nobody has seen side by side.
        priority: Priority | None = "routine" if reason == "merge" else None
        self._transaction.write(
            principal, "link", "links", rows, record=chart, chart=chart, priority=priority, cause=cause
        )

    def _save(self, record: PatientRecord) -> None:
        self._transaction.upsert(_records, record.id, vars(record))

    def _remember(self, row: Row[Any]) -> PatientRecord:
        record = self._known[row.id] = self._known.get(row.id) or PatientRecord(*row[: len(_records.c)])
        return record
