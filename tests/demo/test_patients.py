import gzip
import socket
from collections import defaultdict
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse, PlainTextResponse

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode
from gateway.background_server import serve_in_background
from gateway.demo.patients import seed
from gateway.demo.practice_ehr import running_ehr

FIXTURES = Path(__file__).parents[2] / "fixtures" / "synthea"


@pytest.fixture(scope="module")
def base_url():
    with running_ehr() as ehr:
        yield ehr.url


@pytest.fixture(scope="module")
def patients(base_url):
    return {patient.fixture: patient.resource for patient in seed(base_url)}


@pytest.fixture(scope="module")
def ehr(base_url, patients):
    with httpx.Client(base_url=base_url, trust_env=False) as client:
        yield client


def search_all(ehr, resource_type, **query):
    url = httpx.URL(resource_type, params={"_count": 1000, **query})
    while url:
        bundle = decode(ehr.get(url).raise_for_status().content)
        yield from (entry["resource"] for entry in bundle.get("entry", ()))
        url = next((link["url"] for link in bundle["link"] if link["relation"] == "next"), None)


def fixture_ids_by_type():
    ids = defaultdict(set)
    for file in FIXTURES.glob("*.json.gz"):
        for entry in decode(gzip.decompress(file.read_bytes()))["entry"]:
            ids[entry["resource"]["resourceType"]].add(entry["resource"]["id"])
    return ids


def test_every_fixture_is_returned_with_its_patient(patients):
    assert set(patients) == {file.name.removesuffix(".json.gz") for file in FIXTURES.glob("*.json.gz")}
    assert {patient["resourceType"] for patient in patients.values()} == {"Patient"}
    assert [name for name, patient in patients.items() if "deceasedDateTime" in patient] == ["deceased"]


def test_seeding_twice_leaves_every_resource_under_its_own_id_at_its_first_version(ehr, base_url):
    seed(base_url)
    for resource_type, ids in fixture_ids_by_type().items():
        versions = {resource["id"]: resource["meta"]["versionId"] for resource in search_all(ehr, resource_type)}
        assert versions == dict.fromkeys(ids, "1")


@pytest.mark.parametrize(
    ("resource_type", "code", "at_least"),
    [
        pytest.param("Condition", "44054006", 1, id="type 2 diabetes"),
        pytest.param("Condition", "59621000", 1, id="hypertension"),
        pytest.param("Condition", "433144002", 1, id="stage 3 kidney disease"),
        pytest.param("Observation", "2160-0", 10, id="creatinine"),
        pytest.param("Observation", "33914-3", 10, id="eGFR"),
        pytest.param("Observation", "2823-3", 10, id="potassium"),
    ],
)
def test_the_kidney_patient_has_the_history_that_the_demo_needs(ehr, patients, resource_type, code, at_least):
    found = search_all(ehr, resource_type, patient=patients["kidney-disease"]["id"], code=code)
    assert len(list(found)) >= at_least


def test_the_kidney_patient_takes_lisinopril(ehr, patients):
    requests = search_all(ehr, "MedicationRequest", patient=patients["kidney-disease"]["id"], code="314076")
    assert "active" in {request["status"] for request in requests}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (JSONResponse({"issue": [{"diagnostics": "the disk is full"}]}, 500), "HTTP 500: the disk is full"),
        (JSONResponse({"issue": [{"details": {"text": "read only"}}]}, 403), "HTTP 403: read only"),
        (PlainTextResponse("", 502), "HTTP 502: Bad Gateway"),
        (PlainTextResponse("Welcome"), "not a FHIR transaction response"),
    ],
)
def test_a_failure_names_the_fixture_and_the_servers_reason(answer, reason):
    app = FastAPI()
    app.post("/fhir")(lambda: answer)
    with serve_in_background(app) as port, pytest.raises(ChartgateError, match=f"loading child .*{reason}"):
        seed(f"http://127.0.0.1:{port}/fhir")


def test_a_server_that_is_down_is_reported():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(ChartgateError, match="no answer"):
            seed(f"http://127.0.0.1:{not_listening.getsockname()[1]}/fhir")
