"""Commits the symptoms and doses that patients report."""

from collections.abc import Sequence

from sqlmodel import col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.placement import PATIENT_SOURCE, REPORTED
from fhir_mapping.times import stamp
from fhir_mapping.wearables.reports import DoseReport, SymptomReport
from fhir_mapping.wearables.samples import CLOCK_DRIFT
from gateway.access.policy import Principal
from gateway.store.store import Store
from gateway.store.tables import Version
from gateway.store.transaction import Transaction
from gateway.sync.wearables.own_record import OwnRecord, resource_id


class BadReport(ChartgateError):
    """Something sent by or for a patient that cannot be charted as it stands."""


def report_symptom(store: Store, principal: Principal, hospital_record: str, symptom: SymptomReport) -> bool:
    """Whether it changed the chart."""

    def chart(transaction: Transaction) -> bool:
        own = OwnRecord(transaction, principal, hospital_record, REPORTED, is_live=True)
        is_change = _add(own, "Observation", symptom)
        own.write([symptom.at])
        return is_change

    return store.write(chart)


def report_dose(store: Store, principal: Principal, hospital_record: str, dose: DoseReport) -> bool:
    """Whether it changed the chart. The screen decides whom it wakes."""

    def chart(transaction: Transaction) -> bool:
        own = OwnRecord(transaction, principal, hospital_record, "medications", is_live=True)
        if dose.order and not _is_ordered(transaction, [record.id for record in own.chart], dose.order_id):
            raise BadReport("order", "this chart has no MedicationRequest with this id", "leave it out if not known")
        is_change = _add(own, "MedicationAdministration", dose)
        own.write([])
        return is_change

    return store.write(chart)


def _add(own: OwnRecord, type: str, report: SymptomReport | DoseReport) -> bool:
    """A resend finds the first report even if the charts have been merged since."""
    if report.at.year < 1900 or report.at > own.charting.transaction.moment + CLOCK_DRIFT:
        raise BadReport("at", "this is in the future, or before 1900", "check the clock and the offset")
    records = [own.record, *(record for record in own.chart if record.source == PATIENT_SOURCE)]
    places = [(resource_id(record, type, report.name.casefold(), stamp(report.at)), record) for record in records]
    id, record = next((place for place in places if own.charting.versions.history(type, place[0]).count), places[0])
    return own.add(report.resource(id, own.subject_of(record)), record)


def _is_ordered(transaction: Transaction, records: Sequence[str], order: str) -> bool:
    query = select(Version.id).filter_by(id=order, type="MedicationRequest", current=True)
    return order.isprintable() and bool(transaction.session.exec(query.where(col(Version.record).in_(records))).first())
