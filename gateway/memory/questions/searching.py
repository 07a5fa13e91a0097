"""One walk for the facts with certain names and dates. It opens only what the manifests leave possible."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest, nsmallest
from typing import Literal

from fhir_mapping.pages.model import Entry, Fact, Line, Manifest, Page
from fhir_mapping.placement import SERIES_DOCUMENTS
from fhir_mapping.times import sortable
from gateway.memory.questions.catalogue import entries_towards
from gateway.memory.questions.matching import key_of
from gateway.memory.questions.periods import Period
from gateway.memory.questions.shelves import Pool
from gateway.memory.traversal import Reading


@dataclass(frozen=True, eq=False)
class Item:
    """A line that states a fact, with the text that stands below it."""

    line: Line
    fact: Fact
    document: str
    body: list[Line] = field(default_factory=list)

    @property
    def at(self) -> str:
        return sortable(self.fact.time)

    @property
    def is_telling(self) -> bool:
        """A cancelled procedure is not "the last one", nor is a test without a result."""
        return bool(self.fact.measures) if self.document in SERIES_DOCUMENTS else self.fact.happened


@dataclass(frozen=True)
class Search:
    pool: Pool
    names: Collection[str] | None
    """The keys of the names that are wanted. None if any may be."""
    keeps: Callable[[Item], bool]
    periods: Sequence[Period] = ()
    end: Literal["latest", "first"] | None = None
    count: int = 1
    """With an `end`, the walk stops once nothing unread can be among this many at that end."""

    def run(self, reading: Reading) -> list[Item]:
        found: list[Item] = []

        def choose(manifest: Manifest) -> Iterator[Entry]:
            entries = [entry for entry in entries_towards(reading, manifest, self.pool) if self._may_hold(entry)]
            entries.sort(
                key=lambda entry: entry.first if self.end == "first" else entry.last, reverse=self.end != "first"
            )
            return (entry for entry in entries if not self._is_outdone(entry, found))

        for item in _items(reading, reading.walk(choose)):
            if (self.names is None or key_of(item.fact.name) in self.names) and self.keeps(item):
                found.append(item)  # noqa: PERF401 - the chooser looks at what has been found so far.
        return sorted(found, key=lambda item: item.at)

    def _may_hold(self, entry: Entry) -> bool:
        is_named = self.names is None or entry.has_more or any(key_of(topic) in self.names for topic in entry.topics)
        is_in_time = any(period.widened().overlaps(entry.first, entry.last) for period in self.periods)
        return is_named and (is_in_time or not self.periods or not entry.last)

    def _is_outdone(self, entry: Entry, found: list[Item]) -> bool:
        days = [item.at[:10] for item in found if item.at and item.is_telling] if self.end else []
        if len(days) < self.count or not entry.last:
            return False
        if self.end == "latest":
            return entry.last < nlargest(self.count, days)[-1]
        return entry.first > nsmallest(self.count, days)[-1]


def _items(reading: Reading, pages: Iterator[Page]) -> Iterator[Item]:
    """An item's text may go on over several pages, so it is given out only when it is whole."""
    item = None
    for page in pages:
        document = reading.inside(page.path)[0]
        for line in page.lines:
            if line.fact:
                yield from [item] if item else []
                item = Item(line, line.fact, document)
            elif item and (line.style == "quote" or not item.line.cites):
                item.body.append(line)
        if item and not page.continued_in:
            yield item
            item = None
