"""Checks the chain, every event's signature and all the content that the events cover."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from hmac import compare_digest
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MappingResult, RowMapping, Select, case, exists, func, select
from sqlmodel import SQLModel

from fhir_mapping.copies import is_copy
from fhir_mapping.outline import BadResource, read_head
from fhir_mapping.placement import place
from gateway.store.checkpoints import read_checkpoints
from gateway.store.signing import COVERED, Signer, cover, fingerprint
from gateway.store.store import Store
from gateway.store.versions import LIKENESS_BYTES

_TABLES = SQLModel.metadata.tables
_EVENTS_AT_ONCE = 500


class Audit:
    def __init__(self, store: Store, other_checkpoints: Sequence[Path] = ()) -> None:
        """Checkpoint files from other machines are held against the chain as the home's own is."""
        self.checked: Counter[str] = Counter()
        self.last_checkpoint = 0
        self._store = store
        self._signer: Signer = store.signer
        own = store.home.checkpoint_file
        self._other_checkpoints = other_checkpoints
        self._checkpoint_files = [*([own] if own.exists() else []), *other_checkpoints]

    def problems(self) -> Iterator[str]:
        # Measured before the snapshot is taken, so that no checkpoint can be ahead of it.
        sizes = {file: file.stat().st_size for file in self._checkpoint_files}
        with self._store.database.snapshot() as session:
            connection = session.connection()
            yield from self._chain_problems(connection)
            yield from self._checkpoint_problems(connection, sizes)
            for events in _streamed(connection, select(_TABLES["events"])).partitions(_EVENTS_AT_ONCE):
                yield from self._event_problems(connection, events)
            yield from _unsigned_rows(connection)
            yield from _misplaced_pointers(connection)
            yield from _false_copies(connection)

    def _chain_problems(self, connection: Connection) -> Iterator[str]:
        events = _TABLES["events"].c
        query = select(events.id, events.position, events.signature, events.chain).where(events.position.is_not(None))
        position, chain = 0, b""
        for event in _streamed(connection, query.order_by(events.position)):
            if event.position != position + 1:
                yield f"events {position + 1} to {event.position - 1} are missing from the chain"
            elif event.chain != self._signer.chain(chain, event.position, event.signature):
                yield f"event {event.id} does not belong at position {event.position} of the chain"
            position, chain = event.position, event.chain or b""
        head = _TABLES["chain_head"].c
        if list(map(tuple, connection.execute(select(head.position, head.chain)))) != [(position, chain)]:
            yield f"the chain ends at position {position}, which is not where its head says"

    def _checkpoint_problems(self, connection: Connection, sizes: dict[Path, int]) -> Iterator[str]:
        events = _TABLES["events"].c
        end = connection.scalar(select(func.max(events.position)).where(events.position.is_not(None))) or 0
        checkpoints = (each for file, size in sizes.items() for each in read_checkpoints(file, size))
        while some := set(islice(checkpoints, _EVENTS_AT_ONCE)):
            self.last_checkpoint = max(self.last_checkpoint, max(some)[0])
            query = select(events.position, events.chain).where(events.position.in_([position for position, _ in some]))
            for position, _ in sorted(some - set(map(tuple, connection.execute(query)))):
                if position <= end:
                    yield f"the chain at position {position} is not the one in the checkpoint file"
        if (last := self.last_checkpoint) > end:
            yield f"the chain ends at position {end}, but a checkpoint was written at {last}: its tail is cut off"
        if end and not last:
            yield "the checkpoint file is missing or empty, so a cut-off tail would not show"
        for file in self._other_checkpoints:
            if not any(read_checkpoints(file, sizes[file])):
                yield f"{file} holds no checkpoint; give a checkpoints.log as it was written, not compressed"

    def _event_problems(self, connection: Connection, events: Sequence[RowMapping]) -> Iterator[str]:
        fingerprints = defaultdict(list)
        for name in COVERED:
            table = _TABLES[name]
            for row in _streamed(connection, select(table).where(table.c.event.in_([event.id for event in events]))):
                self.checked[name] += 1
                fingerprints[row.event].append(fingerprint(name, row))
                yield from _content_problems(name, row)
        for event in events:
            self.checked["events"] += 1
            if not compare_digest(event.signature, self._signer.sign(event)):
                yield f"event {event.id} was edited or forged"
            elif event.covers != cover(fingerprints[event.id]):
                yield f"what event {event.id} wrote was edited, removed or added to"


def _streamed(connection: Connection, query: Select[Any]) -> MappingResult:
    return connection.execute(query.execution_options(yield_per=_EVENTS_AT_ONCE)).mappings()


def _content_problems(table: str, row: RowMapping) -> Iterator[str]:
    if "content" in row and not (isinstance(row.content, bytes) and sha256(row.content).digest() == row.digest):
        yield f"the content of {table} row {row.id}, written by event {row.event}, was edited"
    elif table == "versions" and not _is_placed_rightly(row):
        yield f"{row.type}/{row.id} is filed where its content does not put it"


def _is_placed_rightly(version: RowMapping) -> bool:
    try:
        return place(read_head(version.content, "")) == (version.document, version.section, version.label, version.at)
    except BadResource, AttributeError, TypeError:
        return False


def _unsigned_rows(connection: Connection) -> Iterator[str]:
    events = _TABLES["events"]
    for name in COVERED:
        is_unsigned = ~exists().where(events.c.id == _TABLES[name].c.event)
        if count := connection.scalar(select(func.count()).select_from(_TABLES[name]).where(is_unsigned)):
            yield f"{count} row(s) in {name} belong to no event"


def _misplaced_pointers(connection: Connection) -> Iterator[str]:
    """The unsigned columns that say which version is current, and which chart a record is in."""
    for name, key in (("versions", ("source", "type", "id")), ("pages", ("id",))):
        rows, newer = _TABLES[name].c, _TABLES[name].alias().c
        has_newer = exists().where(*(newer[column] == rows[column] for column in key), newer.number > rows.number)
        should_be = ~rows.late & ~has_newer.where(~newer.late) if name == "versions" else ~has_newer
        for id in connection.scalars(select(rows.id).where(rows.current != case((should_be, True), else_=False))):
            yield f"the wrong version of {name} row {id} is marked current"
    records, links = _TABLES["records"].c, _TABLES["links"].c
    linked = select(links.chart).where(links.record == records.id).order_by(links.number.desc()).limit(1)
    misplaced = select(records.id).where(records.chart != func.coalesce(linked.scalar_subquery(), records.id))
    for id in connection.scalars(misplaced):
        yield f"record {id} is in a chart that no signed link put it in"


def _false_copies(connection: Connection) -> Iterator[str]:
    """A version is hidden behind another with its likeness, so a likeness not its own must come from a true copy."""
    versions = _TABLES["versions"].c
    is_borrowed = versions.likeness != func.substr(versions.digest, 1, LIKENESS_BYTES)
    borrowed = select(versions.id, versions.type, versions.likeness).where(is_borrowed).distinct()
    for likeness in _streamed(connection, borrowed):
        alike = connection.execute(select(versions.content, is_borrowed).filter_by(**likeness)).all()
        if not _all_descend(
            [text for text, borrows in alike if borrows], [text for text, borrows in alike if not borrows]
        ):
            yield f"{likeness.type}/{likeness.id} is marked as a copy of something that it is not a copy of"


def _all_descend(copies: list[bytes], originals: list[bytes]) -> bool:
    """Whether each is a copy of an original, or of a copy of one."""
    with suppress(ValueError, TypeError, AttributeError):  # Edited content need not be JSON.
        while copies and originals:
            originals = [copy for copy in copies if any(is_copy(original, copy) for original in originals)]
            copies = [copy for copy in copies if copy not in originals]
    return not copies
