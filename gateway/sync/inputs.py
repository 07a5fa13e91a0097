"""The files that an import is given. It needs no store, so large ones are being read while that is still opening."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from connectors.files import UnreadableFile, files_in, kind_of
from connectors.wearables.exports import holds_wearable_data
from gateway import read_ahead
from gateway.sync.fhir_files import InputFile, Portion, portions

# Less than this on disk is read before another interpreter could start.
READ_AHEAD_BYTES = 2**21
# In another process these would name other files.
_OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")


class Inputs:
    def __init__(self, paths: list[Path]) -> None:
        self.skipped: list[str] = []
        self.refused: list[UnreadableFile] = []
        files = [file for path in paths for file in self._survey(path)]
        self.size = _size(files)
        self.message_files = [file.path for file in files if file.kind == "hl7v2"]
        self.fhir = _read([file for file in files if file.kind != "hl7v2"])

    def _survey(self, path: Path) -> Iterator[InputFile]:
        was_named = not path.is_dir()
        for file in [path] if was_named else files_in(path):
            try:
                if file.exists() and not file.is_file():
                    raise UnreadableFile(
                        str(file), "it is a pipe or a device, and is read more than once", "save it first"
                    )
                if holds_wearable_data(file):
                    self._pass_on(file, was_named)
                elif kind := kind_of(file, was_named):
                    yield InputFile(file, kind, was_named)
                elif was_named:
                    raise UnreadableFile(str(file), "this is neither FHIR JSON, NDJSON nor HL7 v2")
                else:
                    self.skipped.append(f"{file}: not FHIR JSON, NDJSON or HL7 v2")
            except UnreadableFile as error:
                self.refused.append(error)

    def _pass_on(self, file: Path, was_named: bool) -> None:
        advice = UnreadableFile(str(file), "this is wearable data", "use `chartgate wearables import PATIENT PATH`")
        if was_named:
            raise advice
        self.skipped.append(str(advice))


def _read(files: list[InputFile]) -> Iterator[Portion]:
    folders = defaultdict(list)
    for file in files:
        folders[file.path.parent].append(file)
    is_redirected = any(str(file.path).startswith(_OWN_DESCRIPTORS) for file in files)
    if _size(files) > READ_AHEAD_BYTES and not is_redirected:
        return read_ahead.in_a_process(portions, dict(folders))
    return portions(folders)


def _size(files: list[InputFile]) -> int:
    return sum(file.path.stat().st_size for file in files)
