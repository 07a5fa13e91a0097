"""Charts what one converted message says. All that could hold it is found before anything is written."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from fhir_mapping.exact_json import decode
from fhir_mapping.revisions import with_old_numbers
from fhir_mapping.v2 import Change, Conversion, Identity, PatientPart
from fhir_mapping.v2.succession import cancelled_results, cancels_report
from gateway.settings import Settings
from gateway.store.records import V2_SOURCE, PatientRecord, record_id
from gateway.sync.charting import Charting, Tally
from gateway.sync.hl7v2.matching import Match, check_agreement, match_part
from gateway.sync.hl7v2.namesakes import better_ids
from gateway.sync.hl7v2.ordering import Kept, apply_in_order
from gateway.sync.hl7v2.visit_moves import move_visits
from gateway.sync.merging import merge_v2_patients
from gateway.sync.pull.requests import request_pull

Reconvert = Callable[[Mapping[str, str]], Conversion]
"""Converts the message again with other Patient ids, which the ids of its other resources are made from."""


def prefetch(charting: Charting, conversions: Iterable[Conversion]) -> None:
    parts = [part for conversion in conversions for part in conversion.patients]
    charting.records.load_numbers({number for part in parts for number in part.identity.numbers})
    charting.records.load({record_id(V2_SOURCE, part.patient_id) for part in parts})
    charting.versions.load({change.id for part in parts for change in part.changes})


class MessagePlan:
    def __init__(
        self,
        charting: Charting,
        settings: Settings,
        conversion: Conversion,
        reconvert: Reconvert,
        confirmed_chart: str | None,
    ) -> None:
        self._charting = charting
        self._settings = settings
        self._reconvert = reconvert
        self.remarks: set[str] = set()
        self._matches = [match_part(charting, part, confirmed_chart) for part in conversion.patients]
        check_agreement(conversion.patients, [match for match, _ in self._matches])
        self._ids: dict[str, str] = {}
        for part, (match, prior) in zip(conversion.patients, self._matches, strict=True):
            self._ids |= {part.prior.default_id: prior.patient_id} if part.prior and prior else {}
            self._ids[part.identity.default_id] = match.patient_id
        is_as_converted = all(default == id for default, id in self._ids.items())
        self._parts = (conversion if is_as_converted else reconvert(self._ids)).patients

    def carry_out(self, message: Kept) -> Tally:
        tally = Tally()
        for number, (part, (match, prior)) in enumerate(zip(self._parts, self._matches, strict=True)):
            record = self._record(match, message.event)
            outcomes = [] if match.keeps_demographics else [*self._apply(record, part.changes[:1], message)]
            if part.prior and prior:
                outcomes += self._act_on_prior(part, part.prior, prior, record, message.event)
            outcomes += self._apply(*self._the_rest(number, record), message)
            for is_change in outcomes:
                tally.count(is_change)
            self._request_pulls(record)
        self._charting.write(message.event)
        return tally

    def _request_pulls(self, record: PatientRecord) -> None:
        for name, source in self._settings.sources.items():
            if source.pull_on_message and self._charting.is_live:
                request_pull(self._charting.transaction, name, record.id)

    def _record(self, match: Match, cause: str) -> PatientRecord:
        record = self._charting.records.ensure(V2_SOURCE, match.patient_id)
        if match.records and record.chart != match.records[0].chart:
            self._charting.records.link(self._charting.principal, [record], match.records[0].chart, "number", cause)
        return record

    def _apply(self, record: PatientRecord, changes: list[Change], message: Kept) -> Iterator[bool]:
        self._charting.versions.load([change.id for change in changes])
        for change in changes:
            is_change, is_late = apply_in_order(self._charting, record, change, message)
            if is_late:
                self.remarks.add(f"its {change.type} is older than the one charted, which stands")
            yield is_change
        for cancellation in filter(cancels_report, changes):
            report = decode(self._charting.versions.history(cancellation.type, cancellation.id).content)
            if report["status"] == "cancelled":
                yield from self._apply(record, cancelled_results(cancellation, report), message)
        # A bare cancellation tries both kinds of order, so it is enough that one change from a segment finds its mark.
        found = {change.line for change in changes if self._charting.versions.history(change.type, change.id).count}
        if any(change.line not in found for change in changes):
            self.remarks.add("it updates something that the chart lacks; replay it once that has come")

    def _act_on_prior(
        self, part: PatientPart, identity: Identity, prior: Match, record: PatientRecord, cause: str
    ) -> Iterable[bool]:
        charting = self._charting
        if part.prior_action == "rename":
            old = set(identity.numbers) - set(part.identity.numbers)
            return [charting.revise(record, "Patient", record.patient, lambda p: p and with_old_numbers(p, old))]
        if part.prior_action == "move-visit":
            wrong = charting.records.get(record_id(V2_SOURCE, prior.patient_id))
            has_moved = wrong and wrong.chart != record.chart
            return (
                move_visits(charting, self._settings, part.prior_visits, wrong, record, cause)
                if wrong and has_moved
                else ()
            )
        # A number never seen before gets a record too, so that a late result under it finds the chart.
        retired = self._record(prior, cause)
        charting.revise(retired, "Patient", retired.patient, lambda p: p or identity.resource | {"id": retired.patient})
        return merge_v2_patients(charting, retired, record, cause)

    def _the_rest(self, number: int, record: PatientRecord) -> tuple[PatientRecord, list[Change]]:
        """The changes other than the Patient, each under the id of what it is about."""
        record, ids, changes = self._holder_of_originals(number, record)
        if better := better_ids(self._charting, changes):
            changes = self._reconvert(ids | better).patients[number].changes[1:]
        return record, changes

    def _holder_of_originals(
        self, number: int, record: PatientRecord
    ) -> tuple[PatientRecord, dict[str, str], list[Change]]:
        """After a merge, a correction or discharge may come under either number. It goes where its original is."""
        part, history = self._parts[number], self._charting.versions.history
        candidates = [(record, self._ids, part.changes[1:])]
        if not (part.changes[1:] and b'"link":' in history("Patient", record.patient).content):
            return candidates[0]
        for other in self._charting.records.in_chart(record.chart):
            if other.source == V2_SOURCE and other is not record:
                ids = self._ids | {part.identity.default_id: other.patient}
                candidates.append((other, ids, self._reconvert(ids).patients[number].changes[1:]))
        return max(candidates, key=lambda each: sum(history(c.type, c.id).count > 0 for c in each[2]))
