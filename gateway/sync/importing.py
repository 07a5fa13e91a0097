"""Loads files and folders. What is bad is named, and the rest loads."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from connectors.files import UnreadableFile, files_in, kind_of, messages_in
from connectors.wearables.exports import holds_wearable_data
from fhir_mapping.errors import ChartgateError
from fhir_mapping.placement import PATIENT_SOURCE
from gateway import read_ahead
from gateway.access.policy import Principal
from gateway.batches import batched
from gateway.store.records import V2_SOURCE
from gateway.store.store import Store
from gateway.sync.charting import Tally
from gateway.sync.fhir_files import InputFile, portions
from gateway.sync.fhir_intake import FhirIntake
from gateway.sync.hl7v2.inbox import MESSAGES_AT_ONCE, Inbox

# Less than this on disk is read before another interpreter could start.
READ_AHEAD_BYTES = 2**21
# In another process these would name other files.
_OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")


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
        self.size = _size(files)
        yield survey
        yield from self._fhir([file for file in files if file.kind != "hl7v2"])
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

    def _fhir(self, files: list[InputFile]) -> Iterator[Tally]:
        folders = defaultdict(list)
        for file in files:
            folders[file.path.parent].append(file)
        intakes = {folder: self._new_intake() for folder in folders}
        is_redirected = any(str(file.path).startswith(_OWN_DESCRIPTORS) for file in files)
        reads_ahead = _size(files) > READ_AHEAD_BYTES and not is_redirected
        for portion in read_ahead.in_a_process(portions, dict(folders)) if reads_ahead else portions(folders):
            for skipped in portion.skipped:
                self._notify(f"skipped {skipped}")
            self.done += portion.bytes_done
            yield from intakes[portion.folder].commit(portion.items)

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


def _size(files: list[InputFile]) -> int:
    return sum(file.path.stat().st_size for file in files)
