"""The systems that approved pages go to, and which of them know a patient."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC
from typing import Protocol

from sqlmodel import col, select

from connectors.failures import NotSent
from connectors.fhir.client import Written
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode
from fhir_mapping.notes import Approved
from fhir_mapping.revisions import linked_patients
from fhir_mapping.v2 import Header
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.identifiers import system_of
from gateway.settings import Settings
from gateway.settings.exchange import DestinationSettings
from gateway.store.charts import ChartReader
from gateway.store.store import Store
from gateway.store.tables import Filing, Identifier, Version
from gateway.sync.push.over_fhir import FhirDestination
from gateway.sync.push.over_mllp import MllpDestination
from gateway.sync.sources import connected


class Destination(Protocol):
    def send(self, item: Approved) -> Written: ...

    def find(self, item: Approved) -> Written | None:
        """None does not prove that it is absent."""

    def close_filed(self, reference: str, etag: str) -> None:
        """End a flag or a task, unless someone has changed it there."""


@contextmanager
def destination_of(store: Store, filing: Filing, chart: str) -> Iterator[Destination]:
    """Whatever goes wrong in reaching it, nothing has been sent."""
    with ExitStack() as stack:
        try:
            destination: Destination = (
                MllpDestination(store, filing.target, chart)
                if filing.target in store.settings.destinations
                else FhirDestination(store, filing, stack.enter_context(connected(store, filing.target)))
            )
        except ChartgateError as error:
            raise NotSent(*error.args) from None
        yield destination


def targets_of(settings: Settings, chart: ChartReader, document: str) -> list[tuple[str, str]]:
    """Each EHR that knows this patient, with its own id for them: nothing is filed under any other."""
    # Not `chart.versions`, which shows only one of the copies that two sources hold.
    query = select(Version).filter_by(current=True, document="demographics", section="patient")
    versions = chart.session.exec(query.where(col(Version.record).in_([record.id for record in chart.records])))
    patients = (version for version in versions if not linked_patients(decode(version.content), "replaced-by"))
    in_use = {version.record: version for version in patients}
    targets = {(patient.source, patient.id) for patient in in_use.values() if settings.is_server(patient.source)}
    numbers = select(Identifier.value).where(col(Identifier.record).in_(in_use), Identifier.kind != "other")
    for name, destination in settings.destinations.items() if document == "drafts" else ():
        of_authority = numbers.where(Identifier.system == _record_number_system(settings, destination))
        targets |= {(name, number) for number in chart.session.exec(of_authority)}
    return sorted(targets)


def _record_number_system(settings: Settings, destination: DestinationSettings) -> str:
    """The system that this authority's numbers would have in a message from the destination."""
    header = Header(destination.application, destination.facility)
    name, universal_id, id_type, *_ = [*destination.authority.split("&"), "", ""]
    return system_of(name, universal_id, id_type, Context(header.sender, settings.for_sender(header), UTC, []))
