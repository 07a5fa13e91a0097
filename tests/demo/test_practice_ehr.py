import socket
from contextlib import asynccontextmanager
from uuid import uuid4

import httpx
import pytest
from fastapi import FastAPI
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.capabilitystatement import CapabilityStatement

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import decode, encode
from gateway.background_server import serve_in_background
from gateway.demo.practice_ehr import running_ehr

LOINC = "http://loinc.org"


@pytest.fixture(scope="module")
def ehr():
    with running_ehr() as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        yield client


@pytest.fixture
def patient(ehr):
    return new_patient(ehr)


def new_patient(ehr):
    return "Patient/" + ehr.post("Patient", json={"resourceType": "Patient"}).json()["id"]


def observation(patient, code="2823-3", **elements):
    concept = {"coding": [{"system": LOINC, "code": code}]}
    required = {"resourceType": "Observation", "id": str(uuid4()), "status": "final", "code": concept}
    return required | {"subject": {"reference": patient}} | elements


def note(patient, **elements):
    required = {"resourceType": "DocumentReference", "status": "current", "content": [{"attachment": {"data": "aGk="}}]}
    return required | {"subject": {"reference": patient}} | elements


def put(ehr, resource):
    return ehr.put(f"{resource['resourceType']}/{resource['id']}", content=encode(resource))


def entry(method, resource, **elements):
    url = resource["resourceType"] + (f"/{resource['id']}" if method == "PUT" else "")
    return {"request": {"method": method, "url": url}, "resource": resource} | elements


def post_bundle(ehr, bundle_type, *entries):
    return ehr.post("", json={"resourceType": "Bundle", "type": bundle_type, "entry": entries})


def ids(response):
    return [match["resource"]["id"] for match in response.raise_for_status().json().get("entry", ())]


def refusal(response):
    assert response.json()["resourceType"] == "OperationOutcome"
    return f"{response.status_code} {response.json()['issue'][0]['diagnostics']}"


def test_every_search_in_the_capability_statement_works(ehr):
    statement = CapabilityStatement.model_validate(ehr.get("metadata").json())
    assert statement.software.name == "Chartgate practice EHR"
    for resource in statement.rest[0].resource:
        query = {parameter.name: "ge2020" if parameter.type == "date" else "x" for parameter in resource.searchParam}
        assert ids(ehr.get(resource.type, params=query)) == []


def test_each_server_starts_empty(patient):
    with running_ehr() as another:
        assert ids(httpx.get(f"{another.url}/Patient", trust_env=False)) == []


def test_a_created_resource_is_at_its_location_and_a_repeat_is_a_second_copy(ehr, patient):
    first, second = (ehr.post("DocumentReference", json=note(patient, id="ignored")) for _ in range(2))
    assert (first.status_code, first.headers["ETag"]) == (201, 'W/"1"')
    assert ehr.get(first.headers["Location"]).json()["content"] == note(patient)["content"]
    assert ids(ehr.get("DocumentReference", params={"patient": patient})) == [first.json()["id"], second.json()["id"]]


@pytest.mark.parametrize(
    ("elements", "named"),
    [
        ({"colour": "red"}, "colour"),
        ({"date": "yesterday"}, "date"),
        ({"subject": 5}, "subject"),
        ({"contained": [{"resourceType": "Unheard"}]}, "unknown type"),
        ({"subject": {"reference": "Patient/nobody"}}, "Patient/nobody"),
        ({"context": {"encounter": [{"reference": "Encounter/never"}]}}, "Encounter/never"),
        ({"resourceType": "Patient"}, "not a resource of that type"),
    ],
)
def test_a_bad_create_is_refused_with_its_cause(ehr, patient, elements, named):
    reason = refusal(ehr.post("DocumentReference", json=note(patient, **elements)))
    assert reason.startswith("400")
    assert named in reason
    assert ids(ehr.get("DocumentReference", params={"patient": patient})) == []


def test_only_a_changed_put_adds_a_version_and_precision_is_a_change(ehr, patient):
    precise = observation(patient, valueQuantity=decode('{"value": 1.50}'))
    created = put(ehr, precise)
    reordered = put(ehr, dict(reversed(decode(created.content).items())))
    rounded = put(ehr, precise | {"valueQuantity": decode('{"value": 1.5}')})
    assert (created.status_code, reordered.status_code, reordered.content) == (201, 200, created.content)
    assert rounded.json()["meta"]["versionId"] == "2"
    assert '"value":1.5}' in ehr.get(f"Observation/{precise['id']}").text
    assert '"value":1.50}' in ehr.get(created.headers["Location"]).text


def test_a_transaction_rewrites_references_between_its_entries(ehr):
    urn = uuid4().urn
    result = observation(urn)
    entries = entry("PUT", result), entry("POST", {"resourceType": "Patient"}, fullUrl=urn)
    answer = Bundle.model_validate(post_bundle(ehr, "transaction", *entries).json())
    patient = answer.entry[1].response.location.removesuffix("/_history/1")
    assert ids(ehr.get("Observation", params={"patient": patient})) == [result["id"]]


@pytest.mark.parametrize("bad", [entry("PUT", observation("Patient/nobody")), {"request": {"method": "GET"}}, 7])
def test_a_bad_entry_fails_a_whole_transaction_but_not_a_batch(ehr, patient, bad):
    good = entry("PUT", observation(patient))
    assert refusal(post_bundle(ehr, "transaction", good, bad)).startswith("400")
    answers = post_bundle(ehr, "batch", good, bad).json()["entry"]
    assert [answer["response"]["status"] for answer in answers] == ["201 Created", "400"]


def test_a_transaction_may_write_a_resource_only_once(ehr, patient):
    twice = entry("PUT", observation(patient))
    assert "more than once" in refusal(post_bundle(ehr, "transaction", twice, twice))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("code=2823-3", "k"),
        (f"code={LOINC}|2823-3,2160-0", "k cr"),
        (f"code={LOINC}|", "k cr"),
        ("code=|2823-3", ""),
        ("code=2823-3&code=2160-0", ""),
        ("category=laboratory", "cr"),
        (r"identifier=urn:lab|a\,b", "k"),
        ("_id=cr", "cr"),
        ("_count=0", ""),
    ],
)
def test_searches_follow_the_token_rules(ehr, patient, query, expected):
    put(ehr, observation(patient, "2823-3", id="k", identifier=[{"system": "urn:lab", "value": "a,b"}]))
    put(ehr, observation(patient, "2160-0", id="cr", category=[{"coding": [{"code": "laboratory"}]}]))
    assert ids(ehr.get(f"Observation?patient={patient.removeprefix('Patient/')}&{query}")) == expected.split()


def test_a_resource_moved_to_another_patient_leaves_the_first(ehr, patient):
    other, result = new_patient(ehr), observation(patient)
    put(ehr, result)
    put(ehr, result | {"subject": {"reference": other}})
    found = [ids(ehr.get("Observation", params={"patient": who})) for who in (patient, other, f"{patient},{other}")]
    assert found == [[], [result["id"]], [result["id"]]]


def test_next_links_lead_through_every_match_once(ehr, patient):
    created = [put(ehr, observation(patient)).json()["id"] for _ in range(4)]
    url, pages = f"Observation?patient={patient}&_count=2", []
    while url:
        page = Bundle.model_validate(ehr.get(url).json())
        pages.append([match.resource.id for match in page.entry])
        url = next((link.url for link in page.link if link.relation == "next"), None)
    assert pages == [created[:2], created[2:]]


@pytest.mark.parametrize(
    ("method", "url", "body", "status"),
    [
        ("GET", "Claim?patient=x", b"", "404"),
        ("GET", "Patient/nobody", b"", "404"),
        ("GET", "Patient/x/$everything", b"", "404"),
        ("GET", "Observation?colour=red", b"", "400"),
        ("GET", "Observation?patient=", b"", "400"),
        ("GET", "Observation?_count=-1", b"", "400"),
        ("DELETE", "Patient/x", b"", "404"),
        ("PATCH", "Patient/x", b"", "405"),
        ("GET", "Patient?_lastUpdated=gtyesterday", b"", "400"),
        ("GET", "Group/x/$export", b"", "404"),
        ("POST", "Patient", b"<Patient/>", "400"),
        ("POST", "", b'{"resourceType": "Bundle", "type": "collection"}', "400"),
        ("PUT", "Patient/x", b'{"resourceType": "Patient", "id": "y"}', "400"),
        ("PUT", "Patient/x_y", b'{"resourceType": "Patient", "id": "x_y"}', "400"),
    ],
)
def test_refusals_are_operation_outcomes(ehr, method, url, body, status):
    assert refusal(ehr.request(method, url, content=body)).startswith(status)


def test_a_port_is_refused_while_in_use_and_free_again_after_the_exit():
    with serve_in_background(FastAPI()) as port, socket.socket() as idle_client:
        idle_client.connect(("127.0.0.1", port))
        with pytest.raises(ChartgateError, match=f"port {port}"), serve_in_background(FastAPI(), port=port):
            pass
    with serve_in_background(FastAPI(), port=port) as same_port:
        assert same_port == port


def test_an_app_that_fails_to_start_is_an_error_not_a_hang():
    @asynccontextmanager
    async def failing(_):
        raise RuntimeError
        yield

    with pytest.raises(ChartgateError, match="failed to start"), serve_in_background(FastAPI(lifespan=failing)):
        pass
