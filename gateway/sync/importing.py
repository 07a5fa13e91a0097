"""Loads files and folders. What is bad is named, and the rest loads."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from connectors.files import Kind, UnreadableFile, files_in, kind_of, lines, messages_in, opened, whole
from connectors.wearables.exports import holds_wearable_data
from fhir_mapping.bundles import resources_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.outline import NotFhir, Outline
from gateway.access.policy import Principal
from gateway.batches import batched
from gateway.store.records import V2_SOURCE
from gateway.store.store import Store
from gateway.sync.charting import Tally
from gateway.sync.fhir_intake import FhirIntake
from gateway.sync.hl7v2.inbox import MESSAGES_AT_ONCE, Inbox
from gateway.sync.identity import PATIENT_SOURCE

_HOLDS_PATIENT = re.compile(rb'"resourceType"\s*:\s*"Patient"')
_BULK_LOG_LINE = re.compile(rb'\s*\{(?!.*"resourceType").*"(exportId|eventId)"')

Item = Outline | ChartgateError


@dataclass(frozen=True)
class InputFile:
    path: Path
    kind: Kind
    was_named: bool


class Import:
    """`steps` does the work, and yields the tally of each commit. `done` and `size` count bytes on disk."""

    def __init__(self, store: Store, principal: Principal, source: str, notify: Callable[[str], None]) -> None:
        if source in (V2_SOURCE, PATIENT_SOURCE) or not source.isprintable():
            raise ChartgateError("--source", "this name is reserved or cannot be shown", "choose another")
        self.size = 0
        self.done = 0
        self._notify = notify
        self._new_intake = partial(FhirIntake, store, principal, source, from_files=True)
        self._inbox = Inbox(store, principal, is_live=False)

    def steps(self, paths: list[Path]) -> Iterator[Tally]:
        survey = Tally()
        files = [file for path in paths for file in self._survey(path, survey)]
        self.size = sum(file.path.stat().st_size for file in files)
        yield survey
        folders = defaultdict(list)
        for file in files:
            if file.kind in ("json", "ndjson"):
                folders[file.path.parent].append(file)
        for together in folders.values():
            yield from self._new_intake().commit(self._fhir_items(together))
        # Last, so that messages find the charts that came with them.
        for file in files:
            if file.kind == "hl7v2":
                yield from self._messages(file.path)

    def _survey(self, path: Path, tally: Tally) -> Iterator[InputFile]:
        was_named = not path.is_dir()
        for file in [path] if was_named else files_in(path):
            try:
                if file.exists() and not file.is_file():
                    raise UnreadableFile(
                        str(file), "it is a pipe or a device, and is read more than once", "save it first"
                    )
                if holds_wearable_data(file):
                    self._pass_on(file, was_named, tally)
                elif kind := kind_of(file, was_named):
                    yield InputFile(file, kind, was_named)
                elif was_named:
                    tally.refuse(UnreadableFile(str(file), "this is neither FHIR JSON, NDJSON nor HL7 v2"))
                else:
                    self._notify(f"skipped {file}: not FHIR JSON, NDJSON or HL7 v2")
            except UnreadableFile as error:
                tally.refuse(error)

    def _pass_on(self, file: Path, was_named: bool, tally: Tally) -> None:
        advice = UnreadableFile(str(file), "this is wearable data", "use `chartgate wearables import PATIENT PATH`")
        if was_named:
            tally.refuse(advice)
        else:
            self._notify(f"skipped {advice}")

    def _counted(self, file: InputFile, items: Iterator[Item]) -> Iterator[Item]:
        try:
            yield from items
        except UnreadableFile as error:
            yield error
        self.done += file.path.stat().st_size

    def _json_items(self, file: InputFile) -> Iterator[Item]:
        for item in resources_in(whole(file.path), str(file.path)):
            if isinstance(item, NotFhir) and not file.was_named:
                self._notify(f"skipped {item}")
            else:
                yield item

    def _fhir_items(self, files: list[InputFile]) -> Iterator[Item]:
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

    def _other_lines(self, file: InputFile) -> Iterator[Item]:
        for number, (where, line) in enumerate(lines(file.path)):
            if number == 0 and _BULK_LOG_LINE.match(line):
                self._notify(f"skipped {file.path}: a Bulk export's log")
                return
            if not _HOLDS_PATIENT.search(line):
                yield from resources_in(line, where)

    def _messages(self, path: Path) -> Iterator[Tally]:
        damage = Tally()

        def up_to_any_damage() -> Iterator[bytes]:
            try:
                yield from messages_in(path)
            except UnreadableFile as error:
                damage.refuse(error)

        for batch in batched(enumerate(up_to_any_damage(), 1), MESSAGES_AT_ONCE):
            receipts = self._inbox.commit([self._inbox.prepare(raw) for _, raw in batch])
            for (number, _), receipt in zip(batch, receipts, strict=True):
                cause = f"{receipt.problem}; it is kept as {receipt.state} message {receipt.message}"
                if receipt.state == "failed":
                    receipt.tally.refuse(ChartgateError(f"{path}, message {number}", cause))
                elif receipt.problem:
                    self._notify(f"{path}, message {number}: {cause}")
                yield receipt.tally
        self.done += path.stat().st_size
        yield damage


def _begins_with_no_patient(file: InputFile) -> bool:
    with suppress(UnreadableFile), opened(file.path) as stream:
        return not _HOLDS_PATIENT.search(stream.read(2**16))
    return True
