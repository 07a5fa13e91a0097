"""Loads one patient's exports. What is bad is named, what is not charted is counted, and the rest loads."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import IO

from connectors.files import UnreadableFile, files_in
from connectors.wearables.archives import Member, members_of
from connectors.wearables.exports import Reader, reader_for
from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.samples import Item, Setting
from fhir_mapping.wording import counted
from gateway.sync.charting import Tally
from gateway.sync.wearables.readings import ReadingIntake

ITEMS_AT_ONCE = 20_000

_UNKNOWN = "no Apple Health, Fitbit, Open mHealth or CSV readings were found here"
_WHAT_CSV_NEEDS = "a CSV file is UTF-8, and has a column of dates and one such as `heart rate` or `weight (kg)`"


class WearableImport:
    """`steps` does the work, and yields the tally of each commit. `done` and `size` count unpacked bytes."""

    def __init__(self, intake: ReadingIntake, setting: Setting, notify: Callable[[str], None]) -> None:
        self.size = 0
        self._intake = intake
        self._setting = setting
        self._notify = notify
        self._finished = 0
        self._stream: IO[bytes] | None = None

    @property
    def done(self) -> int:
        return self._finished + (self._stream.tell() if self._stream and not self._stream.closed else 0)

    def steps(self, paths: list[Path]) -> Iterator[Tally]:
        with ExitStack() as open_archives:
            survey = Tally()
            exports = [export for path in paths for export in self._survey(path, open_archives, survey)]
            self.size = sum(member.size for member, _ in exports)
            yield survey
            items = (item for export in exports for item in self._items(*export))
            yield from map(self._intake.take, batched(items, ITEMS_AT_ONCE))

    def _survey(self, path: Path, open_archives: ExitStack, tally: Tally) -> list[tuple[Member, Reader]]:
        found: list[tuple[Member, Reader | None]] = []
        refusals = tally.refused
        for file in files_in(path) if path.is_dir() else [path]:
            try:
                found += [(each, reader_for(each, each.path == path)) for each in members_of(file, open_archives)]
            except ChartgateError as error:
                tally.refuse(error)
        exports = [(member, reader) for member, reader in found if reader]
        if not exports and tally.refused == refusals:
            tally.refuse(UnreadableFile(str(path), _UNKNOWN, _WHAT_CSV_NEEDS))
        elif others := [member.path.name for member, reader in found if not reader]:
            self._notify(f"{path}: skipped {counted(len(others), 'file')} of other kinds, such as {others[0]}")
        return exports

    def _items(self, member: Member, read: Reader) -> Iterator[Item]:
        try:
            with member.opened() as self._stream:
                yield from read(self._stream, str(member.path), self._setting)
        except ChartgateError as error:
            yield error
        self._finished += member.size
