"""Which stored resource a change is about, when its key and its place in the message do not settle that.

One order number can cover a series of samples or several drugs, and a later message may send just one of them, or
know the order only by its other number.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count

from sqlmodel import col, select

from fhir_mapping.exact_json import Json, decode
from fhir_mapping.v2 import Change
from fhir_mapping.v2.changes import resource_id
from fhir_mapping.v2.succession import distinguishing_mark, is_another
from gateway.store.tables import Alias
from gateway.sync.charting import Charting


def better_ids(charting: Charting, changes: list[Change]) -> dict[str, str]:
    """The ids to use in place of those that conversion gave."""
    families = defaultdict(list)
    for change in changes:
        if change.key:
            families[change.key].append(change)
    charting.versions.load([change.id for change in changes])
    doubtful = (family for family in families.values() if not all(_is_plain(charting, each) for each in family))
    return {old: new for family in doubtful for old, new in _Family(charting, family).ids().items() if old != new}


def _is_plain(charting: Charting, change: Change) -> bool:
    """Either it is new and has no other name, or what is stored under its id is clearly the same thing."""
    if not (stored := charting.versions.history(change.type, change.id).content):
        return not change.order_names
    return distinguishing_mark(decode(stored)) == distinguishing_mark(change.alone()) != ""


class _Family:
    """The changes of one message that share a key, and all that is stored under that key."""

    def __init__(self, charting: Charting, changes: list[Change]) -> None:
        self._charting = charting
        self._changes = changes
        self._type = changes[0].type
        self._numbered: Iterator[str] = (resource_id(*changes[0].key, str(number)) for number in count(1))
        self._unclaimed = dict(self._stored())

    def ids(self) -> dict[str, str]:
        by_mark = defaultdict(list)
        for id, stored in reversed(self._unclaimed.items()):
            by_mark[distinguishing_mark(stored)].append(id)
        chosen = {}
        for change in self._changes:
            if (mark := distinguishing_mark(change.alone())) and by_mark[mark]:
                chosen[change.id] = self._claim(by_mark[mark].pop())
        for change in self._changes:
            if change.id not in chosen:
                chosen[change.id] = self._successor_or_new(change)
        return chosen

    def _successor_or_new(self, change: Change) -> str:
        for id in (change.id, *(self._unclaimed if change.order_names else ())):
            if id in self._unclaimed and not is_another(self._unclaimed[id], change.alone()):
                return self._claim(id)
        return next(self._numbered)

    def _claim(self, id: str) -> str:
        del self._unclaimed[id]
        return id

    def _stored(self) -> Iterator[tuple[str, Json]]:
        """Leaves `_numbered` at the first id that is free."""
        versions = self._charting.versions
        for id in self._numbered:
            if not (content := versions.history(self._type, id).content):
                self._numbered = chain([id], self._numbered)
                break
            yield id, decode(content)
        if names := [name for change in self._changes for name in change.order_names]:
            query = select(Alias.id).where(col(Alias.alias).in_(names), Alias.type == self._type).order_by(Alias.id)
            for id in self._charting.transaction.session.exec(query).all():
                yield id, decode(versions.history(self._type, id).content)
