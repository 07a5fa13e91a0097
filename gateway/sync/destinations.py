"""Where approved notes go."""

from connectors.failures import Declined, NotSent
from connectors.fhir.client import FhirClient
from fhir_mapping.exact_json import decode
from fhir_mapping.notes import ApprovedNote, document_reference, is_copy_of
from gateway.settings import Settings
from gateway.store.charts import ChartReader
from gateway.store.store import Store
from gateway.store.tables import Filing
from gateway.sync.sources import url_of


class FhirDestination:
    def __init__(self, url: str, patient_id: str) -> None:
        self._client = FhirClient(url)
        self._patient_id = patient_id

    def close(self) -> None:
        self._client.close()

    def send(self, note: ApprovedNote) -> str:
        # The FHIR models take a while to load, and most commands file nothing.
        from fhir_mapping.validation import fhir_problems

        document = document_reference(note, self._patient_id)
        if problems := fhir_problems(document):
            raise Declined("the note", f"it is not valid FHIR, so it was not sent: {problems[0]}")
        return self._client.create(document)

    def find(self, note: ApprovedNote) -> str:
        """The note's reference in the EHR, or nothing, which does not prove that it is absent."""
        pages = self._client.search("DocumentReference", {"patient": self._patient_id})
        documents = (decode(entry.resource) for page in pages for entry in page.entry if entry.resource)
        return next((f"DocumentReference/{found['id']}" for found in documents if is_copy_of(note, found)), "")


def destination_of(store: Store, filing: Filing) -> FhirDestination:
    if not (url := url_of(store.settings, filing.target)):
        raise NotSent(filing.target, "the settings no longer have this source")
    return FhirDestination(url, filing.patient)


def targets_of(settings: Settings, chart: ChartReader) -> list[tuple[str, str]]:
    """Each EHR that knows this patient, with its own id for them: a note is filed under no other."""
    patients = chart.versions(document="demographics", section="patient")
    return sorted((patient.source, patient.id) for patient in patients if url_of(settings, patient.source))
