"""Commits FHIR resources in short slices, so that a bulk load never holds up a feed."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode
from fhir_mapping.outline import Item, Outline
from fhir_mapping.patients import compare_people, person_of
from gateway.access.policy import Principal
from gateway.store.processes import live_processes
from gateway.store.records import record_id
from gateway.store.store import Store
from gateway.store.transaction import Transaction
from gateway.store.versions import History
from gateway.sync.charting import Charting, Tally
from gateway.sync.identity import find_referenced_patient, join_by_numbers
from gateway.sync.merging import follow_links

SLICE, SLICE_WITH_NO_FEED = 500, 2000
_OTHER_SOURCE = "if this file comes from another system, import it with --source NAME"
_OTHER_SERVER = "if the server has been replaced or reset, connect it under a new --name"


class FhirIntake:
    """A server speaks for its own ids. Files do not: unrelated ones reuse ids, and old ones are imported again."""

    def __init__(
        self,
        store: Store,
        principal: Principal,
        source: str,
        from_files: bool,
        is_live: bool = False,
        strangers: set[str] | None = None,
    ) -> None:
        self._store = store
        self._principal = principal
        self._source = source
        self._from_files = from_files
        self._is_live = is_live
        self._strangers = set() if strangers is None else strangers

    def commit(self, items: Sequence[Item]) -> Iterator[Tally]:
        for some in batched(items, SLICE_WITH_NO_FEED if len(items) > SLICE and self._is_alone() else SLICE):
            tally = self._store.write(partial(self._chart, [item for item in some if isinstance(item, Outline)]))
            for item in some:
                if isinstance(item, ChartgateError):
                    tally.refuse(item)
            yield tally

    def _is_alone(self) -> bool:
        with self._store.database.snapshot() as session:
            return not live_processes(session, self._store.clock())

    def _chart(self, outlines: list[Outline], transaction: Transaction) -> Tally:
        charting, tally = Charting(transaction, self._principal, self._source, self._is_live), Tally()
        records = {patient: record_id(self._source, patient) for patient in {o.patient for o in outlines} if patient}
        charting.records.load(records.values())
        charting.versions.load({outline.id for outline in outlines})
        for outline in outlines:
            if outline.person:
                self._strangers.discard(outline.patient)
            history = charting.versions.history(outline.type, outline.id)
            if outline.patient in self._strangers:
                tally.refused += 1
            elif problem := self._objection(outline, history, records.get(outline.patient, "")):
                tally.refuse(problem)
            else:
                was_imported = self._from_files and outline.digest in history.digests
                tally.count(not was_imported and self._add(charting, outline))
        charting.write()
        return tally

    def _objection(self, outline: Outline, history: History, record: str) -> ChartgateError | None:
        if not history.count:
            return None
        if self._from_files and history.record != record:
            cause = f"{outline.type}/{outline.id} already belongs to another patient"
            return ChartgateError(outline.where, cause, _OTHER_SOURCE)
        if not outline.person or outline.digest in history.digests:
            return None
        agree, differ = compare_people(outline.person, person_of(decode(history.content)))
        # A server may rename and re-date a patient at once, as when an unknown one is identified.
        if differ > agree if self._from_files else differ > 1 and not agree:
            # All else that names this id describes the stranger, not the patient who has the chart.
            self._strangers.add(outline.patient)
            cause = f"Patient/{outline.id} is already someone else, so this patient and their resources are refused"
            return ChartgateError(outline.where, cause, _OTHER_SOURCE if self._from_files else _OTHER_SERVER)
        return None

    def _add(self, charting: Charting, outline: Outline) -> bool:
        record = charting.records.ensure(self._source, outline.patient) if outline.patient else None
        before = charting.versions.history(outline.type, outline.id).content
        if not charting.add(outline, record):
            return False
        if record and outline.person:
            follow_links(charting, record, before)
            join_by_numbers(charting, record, outline.person)
        elif record:
            find_referenced_patient(charting, record)
        return True
