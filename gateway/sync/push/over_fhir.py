"""Notes, flags and tasks to a FHIR source."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

from sqlmodel import select

from connectors.failures import ConnectorError, Declined, NotSent, OutcomeUnknown
from connectors.fhir.client import FhirClient, Written
from connectors.fhir.outcomes import Conflict
from fhir_mapping.bundles import resources_in
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.notes import OUR_SYSTEM, PROGRESS_NOTE, Approved, document_reference, flag, task
from fhir_mapping.patients import compare_people, person_of
from fhir_mapping.revisions import linked_patients
from fhir_mapping.wording import codes
from gateway.access.policy import GATEWAY
from gateway.store.store import Store
from gateway.store.tables import Filing, Version
from gateway.sync.pull.landing import Landing, Observer
lazy from fhir_mapping.validation import fhir_problems

TYPE_OF_DOCUMENT = {"drafts": "DocumentReference", "alerts": "Flag", "proposals": "Task"}
_CLOSED_STATUS = {"Flag": "inactive", "Task": "cancelled"}


class FhirDestination:
    def __init__(self, store: Store, filing: Filing, client: FhirClient) -> None:
        self._store = store
        self._target = filing.target
        self._type = TYPE_OF_DOCUMENT[filing.document]
        self._client = client

    def send(self, item: Approved) -> Written:
        resource = self._resource(item)
        if problems := fhir_problems(resource):
            raise Declined(self._type, f"it is not valid FHIR, so it was not sent: {problems[0]}")
        self._check_patient(item.patient)
        written = self._client.create(resource)
        self._chart_own(written.reference)
        return written

    def find(self, item: Approved) -> Written | None:
        with self._store.database.snapshot() as session:
            accounted_for = set(
                session.exec(select(Filing.reference).filter_by(target=self._target, patient=item.patient))
            )
        for found in self._of_patient(item.patient):
            if (reference := f"{self._type}/{found['id']}") not in accounted_for and self._is_copy(found, item):
                self._chart_own(reference)
                # Version 1, whatever it is at now: any later one is someone else's change.
                return Written(reference, 'W/"1"')
        return None

    def close_filed(self, reference: str, etag: str) -> None:
        if not reference.startswith(f"{self._type}/"):
            raise Declined(self._target, f"its id there is not known, so end the {self._type} by hand")
        resource = self._client.read_json(*reference.split("/"))
        if resource.get("status") != _CLOSED_STATUS[self._type]:
            if not etag:
                raise Declined(reference, "the server gives no versions, so an update could undo someone's change")
            try:
                self._client.update(resource | {"status": _CLOSED_STATUS[self._type]}, etag)
            except Conflict:
                raise Conflict(reference, "someone has changed it in the EHR, and their version stands") from None
        self._chart_own(reference)

    def _check_patient(self, id: str) -> None:
        """The EHR may have merged the patient, or given the id to another, since the last pull."""
        try:
            theirs = self._client.read_json("Patient", id)
        except OutcomeUnknown as error:
            raise NotSent(*error.args) from None
        with self._store.database.snapshot() as session:
            query = select(Version.content).filter_by(source=self._target, type="Patient", id=id, current=True)
            agree, differ = compare_people(person_of(theirs), person_of(decode(session.exec(query).one())))
        if theirs.get("id") != id or linked_patients(theirs, "replaced-by") or differ > agree:
            raise Declined(self._target, f"Patient/{id} has been merged or changed there", "sync, then review it again")

    def _resource(self, item: Approved) -> Json:
        rules = self._client.profile.notes
        if not self._client.capabilities.offers(self._type, "create"):
            raise Declined(self._target, f"it does not take {self._type} resources")
        if self._type != "DocumentReference":
            return flag(item) if self._type == "Flag" else task(item)
        if rules.needs_encounter and not item.encounter:
            raise Declined(self._target, "it files a note only on an encounter", "approve it again with --encounter")
        return document_reference(item, rules)

    def _of_patient(self, patient: str) -> Iterator[Json]:
        for page in self._client.search(self._type, {"patient": patient}):
            yield from (decode(entry.resource) for entry in page.entries if entry.resource)

    def _is_copy(self, found: Json, item: Approved) -> bool:
        if {"system": OUR_SYSTEM, "value": item.id} in found.get("identifier", ()):
            return True
        attachments = (content.get("attachment", {}) for content in found.get("content", ()))
        return PROGRESS_NOTE["code"] in codes(found.get("type")) and any(
            item.mark.encode() in self._text(a) for a in attachments
        )

    def _text(self, attachment: Json) -> bytes:
        with suppress(Declined, ValueError, KeyError):
            holder = (
                attachment
                if "data" in attachment
                else decode(self._client.transport.request("GET", attachment["url"]).content)
            )
            return b64decode(holder["data"])
        return b""

    def _chart_own(self, reference: str) -> None:
        """Chart it now, as the EHR keeps it, so that the next pull finds nothing new. Failing that, the pull will."""
        landing = Landing(self._store, GATEWAY, self._target, self._client, Observer(tally=lambda _: None))
        with suppress(ConnectorError):
            landing.commit(resources_in(self._client.read(*reference.split("/")), reference), is_live=False)
