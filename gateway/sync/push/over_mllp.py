"""Notes to a system that takes HL7 v2."""

from contextlib import closing

from connectors.failures import Declined
from connectors.fhir.client import Written
from connectors.mllp.client import MllpClient
from connectors.tls import client_context
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.note_messages import Addressee, note_message
from fhir_mapping.notes import Approved
from gateway.access.policy import GATEWAY
from gateway.store.store import Store
lazy from gateway.sync.standards import v2_problems


class MllpDestination:
    def __init__(self, store: Store, name: str, chart: str) -> None:
        self._store = store
        self._name = name
        self._chart = chart
        self._to = store.settings.destinations[name]
        self._tls = client_context(**dict(self._to.tls)) if self._to.tls else None

    def send(self, item: Approved) -> Written:
        to = self._to
        addressee = Addressee(to.message, to.application, to.facility, to.authority, to.processing == "production")
        message = note_message(item, addressee, self._patient_numbered(item.patient), self._store.clock())
        if problems := v2_problems(message):
            raise Declined("the note", f"it is not valid HL7 v2, so it was not sent: {problems[0]}")
        with closing(MllpClient(to.host, to.port, self._tls)) as client:
            reply = client.send(message)
        if not reply.is_acceptance:
            raise Declined(self._name, f"{reply.code}: {reply.text or 'no reason given'}")
        return Written(f"{to.message} {item.id}", "")

    def find(self, item: Approved) -> None:
        """MLLP cannot search, so only a person can settle an unknown outcome."""

    def close_filed(self, reference: str, etag: str) -> None:
        raise Declined(self._name, "a note cannot be withdrawn", "amend it")

    def _patient_numbered(self, number: str) -> Json:
        with self._store.read_chart(GATEWAY, self._chart, "demographics") as chart:
            patients = [
                decode(version.content) for version in chart.versions(document="demographics", section="patient")
            ]
        return next((p for p in patients if any(i.get("value") == number for i in p.get("identifier", ()))), {})
