"""Turns resources from one source into versions and events, whichever way they came."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json, decode, encode, is_reordering
from fhir_mapping.outline import Outline, outline
from gateway.access.policy import Principal
from gateway.store.records import PatientRecord, Records
from gateway.store.transaction import Transaction, Values
from gateway.store.versions import VERSIONS, Versions
from gateway.sync.screen import SCREENED, screen
from skills.contract import Priority

Revision = Callable[[Json | None], Json | None]


@dataclass
class Tally:
    """Counts of resources. A file, line or message that cannot be read counts as one refusal."""

    changed: int = 0
    unchanged: int = 0
    refused: int = 0
    problems: list[ChartgateError] = field(default_factory=list)

    def count(self, is_change: bool) -> None:
        self.changed += is_change
        self.unchanged += not is_change

    def refuse(self, problem: ChartgateError) -> None:
        self.refused += 1
        self.problems.append(problem)


class Charting:
    def __init__(self, transaction: Transaction, principal: Principal, source: str, is_live: bool) -> None:
        self.transaction = transaction
        self.principal = principal
        self.source = source
        self.is_live = is_live
        self.records = Records(transaction)
        self.versions = Versions(transaction, source)
        self._unwritten: dict[tuple[str, str], list[Values]] = defaultdict(list)

    def add(self, outline: Outline, record: PatientRecord | None) -> bool:
        """Whether this is a change. A resource of no patient, such as a Practitioner, has no record."""
        row = self.versions.add(outline, record.id if record else "")
        if row is None:
            return False
        self._unwritten[row["record"], row["document"]].append(row)
        if record and outline.person and row["current"]:
            self.records.describe(record, outline.person)
        return True

    def revise(
        self,
        record: PatientRecord,
        type: str,
        id: str,
        revise: Revision,
        as_of: str = "",
        aliases: tuple[str, ...] = (),
    ) -> bool:
        """Store what `revise` makes of a resource that we author. Whether that is a change."""
        stored = self.versions.history(type, id).base
        if not (resource := revise(decode(stored) if stored else None)):
            return False
        content = encode(resource)
        revised = outline(resource, stored if is_reordering(content, stored) else content, f"{type}/{id}")
        revised.as_of, revised.aliases = as_of, aliases
        return self.add(revised, record)

    def write(self, cause: str = "", priority: Priority | None = None) -> None:
        """One event for each document that has gained versions since the last call. Some get their own priority."""
        for (record_id, document), rows in self._unwritten.items():
            record = self.records.get(record_id) if record_id else None
            chart = record.chart if record else ""
            is_screened = record and document in SCREENED
            self.transaction.write(
                *(self.principal, "receive" if self.is_live else "load", document, [(VERSIONS, row) for row in rows]),
                record=record_id,
                chart=chart,
                page=f"{rows[0]['type']}/{rows[0]['id']}" if len(rows) == 1 else "",
                priority=screen(self.transaction, chart, rows, self.is_live, priority) if is_screened else priority,
                cause=cause,
            )
        self._unwritten.clear()
        self.versions.update_earlier()
