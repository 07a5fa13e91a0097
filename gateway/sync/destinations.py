"""Where approved notes go: to a FHIR source, or over MLLP."""

from contextlib import closing
from datetime import UTC
from typing import Protocol

from sqlmodel import col, select

from connectors.failures import Declined, NotSent
from connectors.fhir.client import FhirClient
from connectors.mllp.client import MllpClient
from connectors.tls import client_context
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.note_messages import Addressee, note_message
from fhir_mapping.notes import ApprovedNote, document_reference, is_copy_of
from fhir_mapping.revisions import linked_patients
from fhir_mapping.v2 import Header
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.identifiers import system_of
from gateway.access.policy import GATEWAY
from gateway.settings import DestinationSettings, Settings
from gateway.store.charts import ChartReader
from gateway.store.store import Store
from gateway.store.tables import Filing, Identifier
from gateway.sync.sources import url_of


class Destination(Protocol):
    def send(self, note: ApprovedNote) -> str:
        """File the note, and return what the EHR knows it by."""

    def find(self, note: ApprovedNote) -> str:
        """What the EHR knows the note by, or nothing, which does not prove that it is absent."""


class FhirDestination:
    def __init__(self, url: str, patient_id: str) -> None:
        self._url = url
        self._patient_id = patient_id

    def send(self, note: ApprovedNote) -> str:
        # The models take a while to load, and most commands file nothing.
        from fhir_mapping.validation import fhir_problems

        document = document_reference(note, self._patient_id)
        if problems := fhir_problems(document):
            raise Declined("the note", f"it is not valid FHIR, so it was not sent: {problems[0]}")
        with closing(FhirClient(self._url)) as client:
            return client.create(document)

    def find(self, note: ApprovedNote) -> str:
        with closing(FhirClient(self._url)) as client:
            pages = client.search("DocumentReference", {"patient": self._patient_id})
            documents = (decode(entry.resource) for page in pages for entry in page.entry if entry.resource)
            return next((f"DocumentReference/{found['id']}" for found in documents if is_copy_of(note, found)), "")


class MllpDestination:
    def __init__(self, store: Store, filing: Filing, patient: Json) -> None:
        self._store = store
        self._filing = filing
        self._patient = patient

    def send(self, note: ApprovedNote) -> str:
        from gateway.sync.standards import v2_problems

        to = self._store.settings.destinations[self._filing.target]
        addressee = Addressee(to.message, to.application, to.facility, to.authority, to.processing == "production")
        message = note_message(note, addressee, self._filing.patient, self._patient, "", self._store.clock())
        if problems := v2_problems(message):
            raise Declined("the note", f"it is not valid HL7 v2, so it was not sent: {problems[0]}")
        with closing(MllpClient(to.host, to.port, client_context(**dict(to.tls)) if to.tls else None)) as client:
            reply = client.send(message)
        if not reply.is_acceptance:
            raise Declined(self._filing.target, f"{reply.code}: {reply.text or 'no reason given'}")
        return f"{to.message} {note.id}"

    def find(self, note: ApprovedNote) -> str:
        """MLLP cannot search, so only a person can settle an unknown outcome."""
        return ""


def destination_of(store: Store, filing: Filing, chart_id: str) -> Destination:
    if filing.target in store.settings.destinations:
        with store.read_chart(GATEWAY, chart_id, "demographics") as chart:
            patients = [
                decode(version.content) for version in chart.versions(document="demographics", section="patient")
            ]
        numbered = (p for p in patients if any(i.get("value") == filing.patient for i in p.get("identifier", ())))
        return MllpDestination(store, filing, next(numbered, {}))
    if url := url_of(store.settings, filing.target):
        return FhirDestination(url, filing.patient)
    raise NotSent(filing.target, "the settings no longer have this source or destination")


def targets_of(settings: Settings, chart: ChartReader) -> list[tuple[str, str]]:
    """Each EHR that knows this patient, with its own id for them: a note is filed under no other."""
    versions = chart.versions(type="Patient", document="demographics")
    in_use = [version for version in versions if not linked_patients(decode(version.content), "replaced-by")]
    targets = {(patient.source, patient.id) for patient in in_use if url_of(settings, patient.source)}
    for name, destination in settings.destinations.items():
        system = _record_number_system(settings, destination)
        numbers = select(Identifier.value).where(col(Identifier.record).in_([patient.record for patient in in_use]))
        targets |= {
            (name, n)
            for n in chart.session.exec(numbers.where(Identifier.system == system, Identifier.kind != "other"))
        }
    return sorted(targets)


def _record_number_system(settings: Settings, destination: DestinationSettings) -> str:
    """The system that this authority's numbers would have in a message from the destination."""
    header = Header(destination.application, destination.facility)
    name, universal_id, id_type, *_ = [*destination.authority.split("&"), "", ""]
    return system_of(name, universal_id, id_type, Context(header.sender, settings.for_sender(header), UTC, []))
