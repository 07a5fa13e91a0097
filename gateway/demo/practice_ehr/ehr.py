"""One practice EHR, and what its own staff can do there, past every vendor rule and token."""

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import Json
from gateway.demo.patients import DemoPatient, fixtures
from gateway.demo.practice_ehr.authority import Authority
from gateway.demo.practice_ehr.behaviours import Behaviour
from gateway.demo.practice_ehr.clients import Client
from gateway.demo.practice_ehr.faults import Faults
from gateway.demo.practice_ehr.jobs import Jobs
from gateway.demo.practice_ehr.pages import Pages
from gateway.demo.practice_ehr.records import Records, now, reference_to, rewrite_references
from gateway.demo.practice_ehr.scopes import EVERY_API


class PracticeEhr:
    def __init__(self, behaviour: Behaviour) -> None:
        self.url = ""
        self.behaviour = behaviour
        self.token_seconds = behaviour.auth.token_seconds
        self.requests: list[tuple[str, str, int]] = []
        self.records = Records(behaviour)
        self.redirects: dict[str, str] = {}
        self.pages = Pages()
        self.jobs = Jobs()
        self.authority = Authority(behaviour)
        self.faults = Faults(self.authority.expire_tokens)

    def register(
        self,
        client_id: str,
        *,
        jwks: Json | None = None,
        jwks_url: str | None = None,
        secret: str | None = None,
        scopes: list[str] | None = None,
    ) -> None:
        """Register an app, or replace its registration. Without scopes, it may use every API."""
        allowed = EVERY_API if scopes is None else tuple(scopes)
        self.authority.clients[client_id] = Client(client_id, jwks, jwks_url, secret, allowed)

    def resources(self, resource_type: str) -> list[Json]:
        """As stored: with their versions and inline attachments, whatever a client is shown."""
        return [version.resource for version in self.records.candidates(resource_type)]

    def put(self, *resources: Json) -> None:
        with self.records.lock:
            for resource in resources:
                self.records.save(resource)
                self.redirects.pop(reference_to(resource), None)

    def delete(self, reference: str) -> None:
        self.records.delete(reference)

    def merge(self, retired_id: str, survivor_id: str) -> None:
        """Move one patient's record to another. A Group goes on naming the retired patient."""
        retired, survivor = f"Patient/{retired_id}", f"Patient/{survivor_id}"
        if retired == survivor:
            raise ChartgateError(retired, "cannot be merged into itself")
        with self.records.lock:
            self._retire(self.records.read(retired).resource, self.records.read(survivor).resource)
            moving = [version.resource for version in self.records.about(retired)]
            rewrite_references(moving, {retired: survivor})
            self.put(*moving)

    def load_fixtures(self) -> list[DemoPatient]:
        """Chart the demo's patients, each with an open visit, and gather them in Group/practice."""
        patients = []
        for patient, entries in fixtures():
            rewrite_references(entries, {entry["fullUrl"]: reference_to(entry["resource"]) for entry in entries})
            self.put(*(entry["resource"] for entry in entries), _open_visit(patient.resource))
            patients.append(patient)
        members = [{"entity": {"reference": reference_to(patient.resource)}} for patient in patients]
        self.put({"resourceType": "Group", "id": "practice", "type": "person", "actual": True, "member": members})
        return patients

    def _retire(self, retired: Json, survivor: Json) -> None:
        if self.behaviour.redirects_merged_patients:
            self.redirects[reference_to(retired)] = reference_to(survivor)
            self.delete(reference_to(retired))
        else:
            self.put(_linked(retired, "replaced-by", survivor) | {"active": False})
            self.put(_linked(survivor, "replaces", retired))


def _linked(patient: Json, link_type: str, other: Json) -> Json:
    link = {"other": {"reference": reference_to(other)}, "type": link_type}
    return patient | {"link": [*patient.get("link", ()), link]}


def _open_visit(patient: Json) -> Json:
    return {
        "resourceType": "Encounter",
        "id": f"open-{patient['id']}",
        "status": "in-progress",
        "class": {"system": "http://terminology.hl7.org/CodeSystem/v3-ActCode", "code": "AMB"},
        "type": [{"text": "Office visit"}],
        "subject": {"reference": reference_to(patient)},
        "period": {"start": now()},
    }
