"""Pulling from a real HAPI FHIR JPA server."""

import random
from datetime import UTC, datetime
from threading import Thread
from uuid import uuid4

import httpx
import pytest

from fhir_mapping.exact_json import decode, encode
from gateway.serving import serving
from gateway.settings.exchange import SourceSettings
from gateway.store.store import Store
from gateway.store.tables import Version
from tests.ehrs import pulled
from tests.samples import eventually, patient, potassium, resources, rows, values
from tests.services.servers import free_port


class Hapi:
    """One test's own patients, on a server that other tests share."""

    def __init__(self, http):
        self.http, self.url = http, str(http.base_url).rstrip("/")
        self.patients = [f"p-{uuid4()}" for _ in range(3)]
        for id in self.patients:
            self.put(patient(id, id))

    def put(self, resource):
        self.http.put(f"{resource['resourceType']}/{resource['id']}", content=encode(resource)).raise_for_status()

    def observations(self, patient_id):
        found = decode(self.http.get("Observation", params={"patient": patient_id, "_count": 500}).content)
        return [entry["resource"] for entry in found.get("entry", ())]


@pytest.fixture
def hapi(hapi_url):
    headers = {"Content-Type": "application/fhir+json", "Cache-Control": "no-cache"}
    with httpx.Client(base_url=hapi_url, headers=headers, timeout=60) as http:
        yield Hapi(http)


@pytest.fixture
def gateway(home):
    with Store(home) as store:
        yield store


def churn(hapi, chance, steps):
    ids = [f"k-{uuid4()}" for _ in range(25)]
    for _ in range(steps):
        id, value = chance.choice(ids), f"4.{chance.randrange(100):02}"
        if chance.random() < 0.25:
            hapi.http.delete(f"Observation/{id}")
        else:
            hapi.put(potassium(id, value, of=f"Patient/{chance.choice(hapi.patients)}"))


@pytest.mark.parametrize("scope", ["server", "patients"])
def test_after_random_changes_during_polling_the_charts_equal_the_server(hapi, gateway, scope):
    wanted = {"patients": hapi.patients} if scope == "patients" else {}
    assert pulled(gateway, hapi.url, **wanted).problems == []
    writer = Thread(target=churn, args=(hapi, random.Random(1), 150))
    writer.start()
    while writer.is_alive():
        assert pulled(gateway, hapi.url, is_poll=True, **wanted).problems == []
    pulled(gateway, hapi.url, is_poll=scope == "server", **wanted)
    for id in hapi.patients:
        charted, served = resources(gateway, id, "Observation"), hapi.observations(id)
        assert served
        assert sorted(charted, key=lambda each: each["id"]) == sorted(served, key=lambda each: each["id"])
    versions = len(rows(gateway, Version))
    assert (pulled(gateway, hapi.url, **wanted).changed, len(rows(gateway, Version))) == (0, versions)


def test_a_group_comes_by_bulk_export(hapi, gateway):
    members = [{"entity": {"reference": f"Patient/{id}"}} for id in hapi.patients[:2]]
    hapi.put(
        group := {"resourceType": "Group", "id": f"g-{uuid4()}", "type": "person", "actual": True, "member": members}
    )
    for id in hapi.patients:
        hapi.put(potassium(f"k-{uuid4()}", "4.50", of=f"Patient/{id}"))
    assert (pulled(gateway, hapi.url, notices := [], group=group["id"]).changed, notices) == (4, [])
    assert [values(gateway, id) for id in hapi.patients[:2]] == [["4.50"]] * 2


def test_a_subscription_starts_a_pull_and_a_forged_notification_does_not(hapi, gateway):
    id, port = hapi.patients[0], free_port()
    callback = f"http://127.0.0.1:{port}"
    gateway.settings.sources["hapi"] = SourceSettings(
        url=hapi.url, patients=[id], poll_seconds=0, callback_url=callback
    )
    pulled(gateway, "hapi")
    subscription = f"Subscription/chartgate-{gateway.signer.key_id}"
    with serving(gateway, port, 0):
        assert httpx.post(f"{callback}/hooks/hapi", headers={"Authorization": "Bearer guess"}).status_code == 401
        eventually(lambda: hapi.http.get(f"{subscription}-DocumentReference").json().get("status") == "active")
        hapi.put(potassium(f"k-{uuid4()}", "4.6", datetime.now(UTC).isoformat(), of=f"Patient/{id}"))
        assert eventually(lambda: values(gateway, id)) == ["4.6"]
    for entry in hapi.http.get("Subscription").json()["entry"]:
        hapi.http.delete(f"Subscription/{entry['resource']['id']}")
