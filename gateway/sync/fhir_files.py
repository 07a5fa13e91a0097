"""Reads FHIR files into outlines, in the order that they must be charted. It needs no store."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from connectors.files import Kind, UnreadableFile, lines, opened, whole
from fhir_mapping.bundles import resources_in
from fhir_mapping.outline import Item, NotFhir, Outline

_HOLDS_PATIENT = re.compile(rb'"resourceType"\s*:\s*"Patient"')
_BULK_LOG_LINE = re.compile(rb'\s*\{(?!.*"resourceType").*"(exportId|eventId)"')
_PORTION_ITEMS, _PORTION_BYTES = 2000, 2**22


class InputFile(NamedTuple):
    path: Path
    kind: Kind
    was_named: bool


class Portion(NamedTuple):
    folder: Path
    items: list[Item]
    skipped: list[str]
    bytes_done: int
    """Of the files that were finished since the last portion."""


def portions(folders: dict[Path, list[InputFile]]) -> Iterator[Portion]:
    for folder, files in folders.items():
        reader = _Reader()
        for items in _portioned(reader.items(files)):
            yield Portion(folder, items, *reader.take_news())


def _portioned(items: Iterator[Item]) -> Iterator[list[Item]]:
    portion: list[Item] = []
    size = 0
    for item in items:
        portion.append(item)
        size += len(item.content) if isinstance(item, Outline) else 0
        if len(portion) == _PORTION_ITEMS or size >= _PORTION_BYTES:
            yield portion
            portion, size = [], 0
    yield portion


class _Reader:
    def __init__(self) -> None:
        self._skipped: list[str] = []
        self._bytes_done = 0

    def take_news(self) -> tuple[list[str], int]:
        news = self._skipped, self._bytes_done
        self._skipped, self._bytes_done = [], 0
        return news

    def items(self, files: list[InputFile]) -> Iterator[Item]:
        """A folder's files belong together. Patients go first, so that the rest is judged by who they are."""
        exported = [file for file in files if file.kind == "ndjson"]
        for file in exported:
            with suppress(UnreadableFile):  # The second reading reports it.
                for where, line in lines(file.path):
                    if _HOLDS_PATIENT.search(line):
                        yield from resources_in(line, where)
        for file in sorted((file for file in files if file.kind == "json"), key=_begins_with_no_patient):
            yield from self._counted(file, self._json_items(file))
        for file in exported:
            yield from self._counted(file, self._other_lines(file))

    def _counted(self, file: InputFile, items: Iterator[Item]) -> Iterator[Item]:
        try:
            yield from items
        except UnreadableFile as error:
            yield error
        self._bytes_done += file.path.stat().st_size

    def _json_items(self, file: InputFile) -> Iterator[Item]:
        for item in resources_in(whole(file.path), str(file.path)):
            if isinstance(item, NotFhir) and not file.was_named:
                self._skipped.append(str(item))
            else:
                yield item

    def _other_lines(self, file: InputFile) -> Iterator[Item]:
        for number, (where, line) in enumerate(lines(file.path)):
            if number == 0 and _BULK_LOG_LINE.match(line):
                self._skipped.append(f"{file.path}: a Bulk export's log")
                return
            if not _HOLDS_PATIENT.search(line):
                yield from resources_in(line, where)


def _begins_with_no_patient(file: InputFile) -> bool:
    with suppress(UnreadableFile), opened(file.path) as stream:
        return not _HOLDS_PATIENT.search(stream.read(2**16))
    return True
