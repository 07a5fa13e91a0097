"""Charts what one converted message says. All that could hold it is found before anything is written."""

from collections.abc import Callable, Iterable, Mapping

from fhir_mapping.v2 import Conversion, PatientPart
from gateway.store.records import PatientRecord, record_id
from gateway.sync.charting import Charting, Tally
from gateway.sync.identity import V2_SOURCE, check_birth_date, records_matching

Reconvert = Callable[[Mapping[str, str]], Conversion]
"""Converts the message again with other Patient ids, which the ids of its other resources are made from."""


def prefetch(charting: Charting, conversions: Iterable[Conversion]) -> None:
    parts = [part for conversion in conversions for part in conversion.patients]
    charting.records.load_numbers({number for part in parts for number in part.identity.numbers})
    charting.records.load({record_id(V2_SOURCE, part.patient_id) for part in parts})
    charting.versions.load({change.id for part in parts for change in part.changes})


class MessagePlan:
    def __init__(
        self, charting: Charting, conversion: Conversion, reconvert: Reconvert, confirmed_chart: str | None
    ) -> None:
        self._charting = charting
        self._matches = [self._match(part, confirmed_chart) for part in conversion.patients]
        ids = {
            part.identity.default_id: own.patient
            for part, matches in zip(conversion.patients, self._matches, strict=True)
            if (own := next((match for match in matches if match.source == V2_SOURCE), None))
            if own.patient != part.patient_id
        }
        self._parts = (reconvert(ids) if ids else conversion).patients

    def carry_out(self, cause: str) -> Tally:
        charting, tally = self._charting, Tally()
        for part, matches in zip(self._parts, self._matches, strict=True):
            record = charting.records.ensure(V2_SOURCE, part.patient_id)
            if matches and record.chart != matches[0].chart:
                charting.records.link(charting.principal, record, matches[0].chart, "number", cause)
            charting.versions.load([change.id for change in part.changes])
            for change in part.changes:
                tally.count(charting.revise(record, change.type, change.id, change.apply, change.as_of))
        charting.write(cause)
        return tally

    def _match(self, part: PatientPart, confirmed_chart: str | None) -> list[PatientRecord]:
        matches = records_matching(self._charting.records, part.identity)
        if not part.updates_demographics:
            check_birth_date(part.identity, matches)
        return matches
