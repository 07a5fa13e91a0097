"""Pulls patients from a FHIR server by searching, which is the one means that every server has."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, repeat
from urllib.parse import quote

from connectors.failures import Declined
from connectors.fhir.client import FhirClient
from fhir_mapping.bundles import entries_of, resources_in
from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode
from fhir_mapping.outline import Outline
from fhir_mapping.placement import DOCUMENT_OF_TYPE
from fhir_mapping.references import target_of
from gateway.access.policy import Principal
from gateway.store.store import Store
from gateway.sync.charting import Tally
from gateway.sync.fhir_intake import FhirIntake
from gateway.sync.sources import url_of

CLINICAL_TYPES = [type for type, document in DOCUMENT_OF_TYPE.items() if type != "Patient" and document != "billing"]
SEARCHES_AT_ONCE = 4

Item = Outline | ChartgateError


class Pull:
    def __init__(self, client: FhirClient, intake: FhirIntake, notify: Callable[[str], None]) -> None:
        self._client = client
        self._intake = intake
        self._notify = notify
        self._declined_types: set[str] = set()
        self._medications: set[str] = set()

    def steps(self, patient_ids: Sequence[str]) -> Iterator[Tally]:
        """Pull the named patients, or all that the server lists, and yield the tally of each commit."""
        offered = self._client.resource_types()
        types = [type for type in CLINICAL_TYPES if type in offered]
        if lacking := [type for type in CLINICAL_TYPES if type not in offered]:
            self._notify(f"{self._client.base_url} does not offer {', '.join(lacking)}")
        named = chain.from_iterable(self._read("Patient", id) for id in patient_ids)
        with ThreadPoolExecutor(SEARCHES_AT_ONCE) as pool:
            for patient in list(named if patient_ids else self._search("Patient", {})):
                found = pool.map(self._of_patient, types, repeat(patient.id)) if isinstance(patient, Outline) else ()
                yield from self._intake.commit(chain([patient], chain.from_iterable(found)))

    def _of_patient(self, resource_type: str, patient_id: str) -> list[Item]:
        try:
            items = list(self._search(resource_type, {"patient": patient_id}))
        except Declined as error:
            if resource_type not in self._declined_types:
                self._declined_types.add(resource_type)
                self._notify(f"no {resource_type} pulled: {error}")
            return []
        return [*items, *chain.from_iterable(map(self._medication_of, items))]

    def _medication_of(self, item: Item) -> Iterator[Item]:
        if isinstance(item, Outline) and item.placement.document == "medications" and not item.placement.label:
            target = target_of(decode(item.content).get("medicationReference", {}).get("reference", ""))
            if target and target.id not in self._medications:
                self._medications.add(target.id)
                yield from self._read("Medication", target.id)

    def _search(self, resource_type: str, parameters: dict[str, str]) -> Iterator[Item]:
        for page in self._client.search(resource_type, parameters):
            items = entries_of(page, f"{self._client.base_url}/{resource_type}")
            yield from (item for item in items if not isinstance(item, Outline) or item.type == resource_type)

    def _read(self, resource_type: str, id: str) -> Iterator[Item]:
        reference = f"{resource_type}/{quote(id, safe='')}"
        try:
            yield from resources_in(self._client.read(reference), f"{self._client.base_url}/{reference}")
        except Declined as error:
            yield error


def pull(
    store: Store, principal: Principal, source: str, patient_ids: Sequence[str], notify: Callable[[str], None]
) -> Iterator[Tally]:
    with closing(FhirClient(url_of(store.settings, source) or source)) as client:
        yield from Pull(client, FhirIntake(store, principal, source, from_files=False), notify).steps(patient_ids)
