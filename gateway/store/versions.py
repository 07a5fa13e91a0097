"""The versions of one source's resources, as one transaction sees them. Nothing is overwritten."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import bindparam, case, select, update

from fhir_mapping.copies import is_copy
from fhir_mapping.outline import Outline
from fhir_mapping.pages.model import Citation
from gateway.store.database import Lookup
from gateway.store.tables import Alias, Version, table_of
from gateway.store.transaction import Transaction, Values

LIKENESS_BYTES = 8

VERSIONS, _aliases = table_of(Version), table_of(Alias)
_v = VERSIONS.c
_HISTORIES = Lookup(
    select(
        *(_v.type, _v.id, _v.number, _v.current, _v.record, _v.as_of, _v.digest, _v.source, _v.likeness),
        case((_v.current, _v.content)).label("content"),
    ),
    _v.id,
)
_ONE = update(VERSIONS).where(
    _v.source == bindparam("s"), _v.type == bindparam("t"), _v.id == bindparam("i"), _v.number == bindparam("n")
)


@dataclass(slots=True)
class History:
    """All that one key has held. `count` is 0 for a key that is new."""

    count: int = 0
    digests: set[bytes] = field(default_factory=set)
    number: int = 0
    record: str = ""
    as_of: str = ""
    content: bytes = b""
    is_started_afresh: bool = False

    @property
    def base(self) -> bytes:
        """What the next revision builds on."""
        return b"" if self.is_started_afresh else self.content

    def is_newer_than(self, as_of: str) -> bool:
        return bool(as_of) and as_of < self.as_of


class Versions:
    def __init__(self, transaction: Transaction, source: str) -> None:
        self.source = source
        self._transaction = transaction
        self._loaded: set[str] = set()
        self._histories: dict[tuple[str, str], History] = defaultdict(History)
        self._elsewhere: dict[tuple[str, str], list[tuple[bytes, bytes]]] = defaultdict(list)
        self._retired: list[Values] = []
        self._confirmed: list[Values] = []

    def load(self, ids: Collection[str]) -> None:
        if not (unseen := [id for id in ids if id not in self._loaded]):
            return
        self._loaded.update(unseen)
        for row in self._transaction.look_up(_HISTORIES, unseen):
            if row.source != self.source:
                if row.current:
                    self._elsewhere[row.type, row.id].append((row.content, row.likeness))
                continue
            history = self._histories[row.type, row.id]
            history.count += 1
            history.digests.add(row.digest)
            if row.current:
                history.number, history.record, history.as_of = row.number, row.record, row.as_of
                history.content = row.content

    def history(self, type: str, id: str) -> History:
        if id not in self._loaded:
            self.load([id])
        return self._histories[type, id]

    def start_afresh(self, type: str, id: str) -> None:
        """Let the next version stand alone, and be current whatever its time."""
        history = self.history(type, id)
        history.is_started_afresh, history.as_of = True, ""

    def add(self, outline: Outline, record: str) -> Values | None:
        """The row of a new version, for an event to cover, or None if there is no change."""
        history = self.history(outline.type, outline.id)
        late, history.is_started_afresh = history.is_newer_than(outline.as_of), False
        if late and outline.digest in history.digests:
            return None
        if (outline.content, record) == (history.content, history.record):
            if outline.as_of > history.as_of:
                # No change, but what was sent in between and is still on its way is now out of date.
                history.as_of = outline.as_of
                self._confirmed.append(self._key(outline, history) | {"as_of": outline.as_of})
            return None
        history.count += 1
        history.digests.add(outline.digest)
        if not late:
            self._make_current(outline, record, history)
        document, section, label, at = outline.placement
        return {
            "id": outline.id,
            "source": self.source,
            "type": outline.type,
            "number": history.count,
            "record": record,
            "as_of": outline.as_of or history.as_of,
            "late": late,
            "current": not late,
            "document": document,
            "section": section,
            "label": label,
            "at": at,
            "encounter": outline.encounter,
            "digest": outline.digest,
            "likeness": self._likeness(outline),
            "content": outline.content,
        }

    def update_earlier(self) -> None:
        """Call once the rows that `add` gave have been written."""
        for updates in (self._retired, self._confirmed):
            if updates:
                self._transaction.execute(_ONE, updates)
                updates.clear()

    def _likeness(self, outline: Outline) -> bytes:
        for content, likeness in self._elsewhere.get((outline.type, outline.id), ()):
            if is_copy(content, outline.content):
                return likeness
        return outline.digest[:LIKENESS_BYTES]

    def _key(self, outline: Outline, history: History) -> Values:
        return {"s": self.source, "t": outline.type, "i": outline.id, "n": history.number}

    def _make_current(self, outline: Outline, record: str, history: History) -> None:
        if history.number:
            self._retired.append(self._key(outline, history) | {"current": False})
        history.number, history.record, history.content = history.count, record, outline.content
        history.as_of = outline.as_of or history.as_of
        for alias in outline.aliases:
            row = {"alias": alias, "source": self.source, "type": outline.type, "id": outline.id}
            self._transaction.upsert(_aliases, tuple(row.values()), row)


def citation_of(version: Version) -> Citation:
    return Citation(version.source, version.type, version.id, version.number)
