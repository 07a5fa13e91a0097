"""Pulls what has changed on a whole server from its history, which alone shows deletions outright."""

from collections.abc import Collection, Iterator

from fhir_mapping.bundles import Entry, entries_of
from fhir_mapping.exact_json import decode
from fhir_mapping.outline import Item, Outline
from fhir_mapping.references import Target, target_of
from fhir_mapping.revisions import as_deleted
from fhir_mapping.times import sortable
from gateway.sync.pull.landing import Landing


def changes_since(landing: Landing, since: str, types: Collection[str]) -> Iterator[Item]:
    """History runs newest first, so only the first entry about each resource counts."""
    settled: set[Target] = set()
    for page in landing.client.search("_history", {"_since": since}):
        for entry in page.entries:
            for item in _told_by(landing, entry):
                if not isinstance(item, Outline):
                    yield item
                elif (key := Target(item.type, item.id)) not in settled and item.type in types:
                    settled.add(key)
                    yield item
            settled.update(filter(None, [_deleted_by(entry)]))


def _told_by(landing: Landing, entry: Entry) -> Iterator[Item]:
    if not (deleted := _deleted_by(entry)):
        yield from entries_of([entry], f"{landing.source}, history")
        return
    for tombstone in landing.marked(*deleted, as_deleted):
        tombstone.as_of = sortable(decode(entry.response or b"{}").get("lastModified", ""))
        yield tombstone


def _deleted_by(entry: Entry) -> Target | None:
    request = decode(entry.request or b"{}")
    return target_of(request.get("url", "")) if request.get("method") == "DELETE" else None
