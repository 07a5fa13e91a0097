"""A chart fetched in one query, for a caller that will read every page of it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import starmap
from operator import attrgetter
from typing import Any

from gateway.store.charts import Between, ChartReader, Group, Grouping, Wanted
from gateway.store.tables import Version

_INDEXED = ("document", "section", "label", "at", "encounter")


class WholeChart(ChartReader):
    """What is asked for by its columns is picked from memory. SQL conditions still go to the database."""

    def groups(self, document: str, by: Grouping, *conditions: Any, **columns: Wanted) -> list[Group]:
        versions = self._picked(document, conditions, columns)
        return _grouped(versions, lambda version: version.at[:4] if by == "year" else version.label)

    def times(self, document: str, *conditions: Any, **columns: Wanted) -> list[str]:
        return sorted(version.at for version in self._picked(document, conditions, columns))

    def versions(
        self, *conditions: Any, document: str = "", limit: int | None = None, **columns: Wanted
    ) -> list[Version]:
        return self._picked(document, conditions, columns)[:limit]

    def _count_sections(self, document: str) -> list[Group]:
        return _grouped(self.versions(document=document), attrgetter("section"))

    def _candidates_for_newest(self, document: str) -> Iterable[Version]:
        return self.versions(document=document)

    def _picked(self, document: str, conditions: tuple[Any, ...], columns: dict[str, Wanted]) -> list[Version]:
        if conditions:
            return super().versions(*conditions, document=document, limit=None, **columns)
        wanted = {"document": document, **columns} if document else columns
        places = list(starmap(self._places, wanted.items()))
        return [self._all[place] for place in sorted(set.intersection(*places))] if places else self._all

    def _places(self, column: str, wanted: Wanted) -> set[int]:
        index = self._indexes[column]
        if isinstance(wanted, str):
            return index[wanted]
        values: Iterable[str] = wanted
        if isinstance(wanted, Between):
            values = self._times[bisect_left(self._times, wanted.first) : bisect_right(self._times, wanted.last)]
        return set[int]().union(*(index[value] for value in values))

    @cached_property
    def _all(self) -> list[Version]:
        return super().versions()

    @cached_property
    def _indexes(self) -> dict[str, dict[str, set[int]]]:
        """For each column and each of its values, the places in `_all` that have it."""
        indexes: dict[str, dict[str, set[int]]] = {column: defaultdict(set) for column in _INDEXED}
        for column, index in indexes.items():
            for place, value in enumerate(map(attrgetter(column), self._all)):
                index[value].add(place)
        return indexes

    @cached_property
    def _times(self) -> list[str]:
        return sorted(self._indexes["at"])


def _grouped(versions: Iterable[Version], name_of: Callable[[Version], str]) -> list[Group]:
    times = defaultdict(list)
    for version in versions:
        times[name_of(version)].append(version.at)
    return sorted(Group(name, len(some), min(some), max(some)) for name, some in times.items())
