"""The main job, driven from outside as a user would drive it."""

import re
from base64 import b64decode
from datetime import UTC, datetime

import httpx
import pytest

from gateway.demo.messages import AUTHORITY, LAB, critical_potassium, record_number
from gateway.demo.patients import seed
from tests.fixtures import Chartgate
from tests.samples import SYNTHEA, eventually, oru


@pytest.fixture(params=["practice EHR", "HAPI"])
def server_url(request):
    return request.getfixturevalue("hapi_url" if request.param == "HAPI" else "ehr_url")


def test_from_the_ehr_to_a_confined_agent_and_back(home, server_url, sandbox):
    chartgate = Chartgate(cold=True)
    patient = next(each.resource for each in seed(server_url) if each.fixture == "kidney-disease")
    home.settings_file.write_text(
        f'[sources.ehr]\nurl = "{server_url}"\n'
        f'[senders."{LAB}"]\nauthorities = {{ {AUTHORITY} = "{record_number(patient)["system"]}" }}\n'
    )
    chartgate("sync", "--patient", patient["id"])
    assert chartgate.json("alerts") == []
    with chartgate.serving() as server:
        assert httpx.get(f"{server.url}/health").status_code == 200
        server.send(critical_potassium(patient, datetime.now(UTC)))
        (note,) = eventually(lambda: chartgate.json("notes"))
        ((chart,), (alert,)) = chartgate.json("patients"), chartgate.json("alerts")
        assert (alert["patient"], alert["priority"], alert["by"]) == (chart["id"], "emergency", "patient-agent")
        assert "6.8 mmol/L" in chartgate("notes", "show", note["id"]).stdout
        chartgate("notes", "approve", note["id"], "--clinician", "Dr Tester")
        reference = eventually(lambda: chartgate.json("notes")[0]["filing"]["reference"])
    assert (server.process.returncode, server.log) == (0, "")

    document = httpx.get(f"{server_url}/{reference}").json()
    text = b64decode(document["content"][0]["attachment"]["data"]).decode()
    assert document["subject"]["reference"] == f"Patient/{patient['id']}"
    for expected in ("6.8 mmol/L", "Chronic kidney disease stage 3", "lisinopril", "eGFR", "Approved by Dr Tester"):
        assert expected in text
    cited = re.findall(r"^\[\d+\] (\S+) in ehr,", text, re.MULTILINE)
    assert {each.partition("/")[0] for each in cited} == {"Condition", "MedicationRequest", "Observation"}
    assert all(httpx.get(f"{server_url}/{each}").is_success for each in cited)
    chartgate("audit", "verify")


def test_the_demo_plays_against_hapi(chartgate, hapi_url):
    (reference,) = re.findall(r"DocumentReference/\S+", chartgate("demo", "--exit", "--ehr", hapi_url).stdout)
    assert httpx.get(f"{hapi_url}/{reference}").json()["docStatus"] == "preliminary"


def test_the_demo_reuses_its_own_home_but_never_one_with_other_data(chartgate):
    for _ in range(2):
        assert "DocumentReference/" in chartgate("demo").stdout
    assert (len(chartgate.json("patients")), len(chartgate.json("notes"))) == (6, 1)
    chartgate("import", SYNTHEA / "young-adult.json.gz")
    before = chartgate.json("notes")
    chartgate("demo")
    assert chartgate.json("notes") == before


def test_a_killed_gateway_and_killed_workers_lose_nothing(chartgate, database, sandbox):
    with chartgate.serving() as server:
        assert server.kill_workers() == 2
        server.send(oru(datetime.now(UTC)))
        server.process.kill()
    with chartgate.serving():
        assert len(eventually(lambda: chartgate.json("notes"))) == len(chartgate.json("alerts")) == 1
    chartgate("audit", "verify")


def test_a_critical_result_in_a_file_is_raised_with_no_gateway_running(chartgate, tmp_path):
    (tmp_path / "result.hl7").write_bytes(oru(datetime.now(UTC)))
    assert chartgate.json("import", tmp_path / "result.hl7") == {"changed": 3, "unchanged": 0, "refused": 0}
    assert [alert["priority"] for alert in chartgate.json("alerts")] == ["emergency"]
