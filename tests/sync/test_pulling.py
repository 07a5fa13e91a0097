import httpx
import pytest
from fastapi import FastAPI

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import encode
from gateway.background_server import serve_in_background
from gateway.store.tables import Event
from gateway.sync.pulling import pull
from tests.samples import OPERATOR, charts, patient, potassium, rows, text, values


def put(url, *resources):
    for resource in resources:
        httpx.put(f"{url}/{resource['resourceType']}/{resource['id']}", content=encode(resource)).raise_for_status()


def pulled(store, url, *patient_ids, notify=print):
    return sum(step.changed for step in pull(store, OPERATOR, url, patient_ids, notify))


def test_a_pull_follows_pages_and_medications_and_a_second_one_writes_nothing(store, ehr_url):
    order = {"resourceType": "MedicationRequest", "id": "o1", "status": "active", "intent": "order"}
    order |= {"subject": {"reference": "Patient/ada"}, "medicationReference": {"reference": "Medication/m1"}}
    drug = {"resourceType": "Medication", "id": "m1", "code": {"text": "Warfarin"}}
    put(ehr_url, patient(), drug, order)
    entries = [
        {"resource": potassium(f"k{n}", "4.10"), "request": {"method": "PUT", "url": f"Observation/k{n}"}}
        for n in range(450)
    ]
    httpx.post(
        ehr_url, content=encode({"resourceType": "Bundle", "type": "transaction", "entry": entries})
    ).raise_for_status()
    assert pulled(store, ehr_url) == 453
    assert values(store, "ada") == ["4.10"] * 450
    assert "Warfarin" in text(store, "/patients/ada/medications/current.md")
    events = len(rows(store, Event))
    assert (pulled(store, ehr_url), len(rows(store, Event))) == (0, events)


def test_only_the_named_patients_are_pulled(chartgate, ehr_url):
    put(ehr_url, patient(), patient("bob", "1002", "Other"))
    result = chartgate("sync", "--url", ehr_url, "--patient", "bob", "--patient", "nobody", status=1)
    assert "Patient/nobody: HTTP 404" in result.stderr
    assert [chart["name"] for chart in chartgate.json("patients")] == ["Ada Other"]


def test_a_next_link_to_another_server_is_not_followed(store, ehr_url):
    put(ehr_url, patient())
    app = FastAPI()
    app.get("/metadata")(lambda: {"rest": []})
    app.get("/Patient")(lambda: {"resourceType": "Bundle", "link": [{"relation": "next", "url": f"{ehr_url}/Patient"}]})
    with serve_in_background(app) as port, pytest.raises(ChartgateError, match="another server"):
        pulled(store, f"http://127.0.0.1:{port}")
    assert charts(store) == []
