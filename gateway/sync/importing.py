"""Loads files and folders. What is bad is named, and the rest loads."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, groupby
from pathlib import Path

from connectors.files import UnreadableFile, messages_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.placement import PATIENT_SOURCE
from gateway.access.policy import Principal
from gateway.store.records import V2_SOURCE
from gateway.store.store import Store
from gateway.sync.charting import Tally
from gateway.sync.fhir_intake import FhirIntake
from gateway.sync.hl7v2.inbox import MESSAGES_AT_ONCE, Inbox
from gateway.sync.inputs import Inputs


class Import:
    """`steps` does the work, and yields the tally of each commit. `done` counts bytes on disk."""

    def __init__(self, store: Store, principal: Principal, source: str, notify: Callable[[str], None]) -> None:
        if source in (V2_SOURCE, PATIENT_SOURCE) or not source.isprintable():
            raise ChartgateError("--source", "this name is reserved or cannot be shown", "choose another")
        self.done = 0
        self._notify = notify
        self._new_intake = partial(FhirIntake, store, principal, source, from_files=True)
        self._inbox = Inbox(store, principal, is_live=False)

    def steps(self, inputs: Inputs) -> Iterator[Tally]:
        self._skip(inputs.skipped)
        yield Tally(refused=len(inputs.refused), problems=[*inputs.refused])
        for _, portions in groupby(inputs.fhir, lambda portion: portion.folder):
            intake = self._new_intake()
            for portion in portions:
                self._skip(portion.skipped)
                self.done += portion.bytes_done
                yield from intake.commit(portion.items)
        # Last, so that messages find the charts that came with them.
        for path in inputs.message_files:
            yield from self._messages(path)

    def _skip(self, files: list[str]) -> None:
        for file in files:
            self._notify(f"skipped {file}")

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
