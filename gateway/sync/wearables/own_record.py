"""The patient as a source. What they send has a record of its own, which stays with one record of the hospital's."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256

from fhir_mapping.exact_json import Json, encode
from fhir_mapping.outline import outline
from fhir_mapping.placement import PATIENT_SOURCE
from gateway.access.policy import GATEWAY, Principal, authorise
from gateway.store.records import PatientRecord
from gateway.store.transaction import Transaction
from gateway.sync.charting import Charting
from skills.alerts.policy import ALERTING

_FRESH_FOR = timedelta(hours=4)


class OwnRecord:
    def __init__(
        self, transaction: Transaction, principal: Principal, hospital_record: str, document: str, is_live: bool
    ) -> None:
        self.charting = Charting(transaction, principal, PATIENT_SOURCE, is_live)
        records = self.charting.records
        known = self._known(hospital_record)
        # Now, rather than at the write, or a resend would tell a stranger what the chart holds.
        authorise(principal, "receive" if is_live else "load", known.chart, document)
        self.record = records.ensure(PATIENT_SOURCE, known.id)
        if self.record.chart != known.chart:
            records.link(GATEWAY, [self.record], known.chart, "number")
        self.chart = records.in_chart(known.chart)

    def subject_of(self, record: PatientRecord) -> str:
        patient = self._known(record.patient).patient
        return patient if "?" in patient else f"Patient/{patient}"

    def add(self, resource: Json, record: PatientRecord) -> bool:
        return self.charting.add(outline(resource, encode(resource), resource["id"]), record)

    def write(self, new_times: Iterable[datetime]) -> None:
        """History wakes nobody. What the site's rules would still raise is not history."""
        now, policy = self.charting.transaction.moment, self.charting.transaction.tables[ALERTING]
        horizon = min(now - _FRESH_FOR, policy.vitals_fresh_since(now))
        self.charting.write(priority="routine" if any(time >= horizon for time in new_times) else None)

    def _known(self, id: str) -> PatientRecord:
        record = self.charting.records.get(id)
        assert record, "records are never removed"
        return record


def resource_id(record: PatientRecord, *key: object) -> str:
    return sha256(encode([record.id, *key])).hexdigest()[:20]
