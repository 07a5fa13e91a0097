from datetime import timedelta

import httpx
import pytest

from gateway.background_server import serve_in_background
from gateway.store.credentials.tokens import bearer_of, issue_token
from gateway.store.directory import find_chart, find_record
from gateway.store.tables import Event, Version
from gateway.sync.merging import unmerge
from gateway.web import patient_reports
from gateway.web.app import create_app
from tests.samples import OPERATOR, load, oru, receive, resources, rows
from tests.wearables.devices import BEA_INTO_ADA, LONG_AGO, connector, readings

AT = "2026-03-02T06:55:00-05:00"
SYMPTOM = {"at": AT, "text": "Chest pain", "severity": 7}
DOSE = {"at": AT, "medication": "Ramipril 5 mg", "taken": True}


def point(value=72, at=AT, **body):
    measure = {"heart_rate": {"value": value, "unit": "beats/min"}, "effective_time_frame": {"date_time": at}}
    return {"header": {"schema_id": {"namespace": "omh", "name": "heart-rate"}}, "body": measure | body}


BODIES = {"readings": point(), "symptoms": SYMPTOM, "doses": DOSE}


@pytest.fixture
def http(ward):
    with serve_in_background(create_app(ward)) as port, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        sign_in(client, ward, "patient", find_record(ward, "bea").id)
        yield client


def sign_in(client, store, role, record=""):
    client.headers["Authorization"] = f"Bearer {issue_token(store, OPERATOR, 'app', role, timedelta(days=1), record)}"


def post(http, route, body=None, who="bea"):
    return http.post(f"/api/patients/{who}/{route}", json=BODIES[route] if body is None else body)


def test_what_is_sent_again_changes_nothing(ward, http):
    assert [post(http, route).json()["changed"] for route in BODIES] == [1, 1, 1]
    assert [post(http, route, who="1002").json()["unchanged"] for route in BODIES] == [1, 1, 1]
    woken = {event.document: event.priority for event in rows(ward, Event, role="patient")}
    assert (woken["wearables"], woken["reported"], readings(ward, who="bea")) == ("routine", "routine", ["72"])


def test_a_bad_reading_holds_up_no_other(ward, http):
    receipt = post(http, "readings", [point(9000), point(30, signal_quality="poor")]).json()
    assert receipt["refused"] == ["the body, record 1: Heart rate of 9000.0 beats/min is outside 1 to 400 /min"]
    assert [each.is_poor_signal for each in connector(ward, "bea").readings("heart_rate", LONG_AGO)] == [True]


def test_a_dose_names_its_order_and_can_be_corrected(ward, http):
    orders = [
        {"resourceType": "MedicationRequest", "id": who, "subject": {"reference": f"Patient/{who}"}}
        for who in ("ada", "bea")
    ]
    load(ward, *orders)
    assert post(http, "doses", DOSE | {"order": "ada"}).status_code == 400
    post(http, "doses")
    post(http, "doses", DOSE | {"order": "MedicationRequest/bea", "taken": False, "reason": "felt dizzy"})
    (dose,) = resources(ward, "bea", "MedicationAdministration")
    assert (dose["status"], dose["request"]["reference"]) == ("not-done", "MedicationRequest/bea")
    assert dose["performer"][0]["actor"]["reference"] == dose["subject"]["reference"] == "Patient/bea"


def test_what_cannot_be_charted_is_refused_with_its_cause(ward, http, monkeypatch):
    for route, body, cause in [
        ("readings", point(at="2026-03-02T06:55:00"), "timezone"),
        ("readings", point(at="2027-01-01T00:00:00Z"), "in the future"),
        ("readings", point(heart_rate=None), "the body has no heart_rate"),
        ("readings", "pulse", "Expected `object`"),
        ("symptoms", SYMPTOM | {"severity": 11}, "$.severity"),
        ("symptoms", SYMPTOM | {"text": " "}, "$.text"),
        ("symptoms", SYMPTOM | {"at": "0001-01-01T00:00:00+10:00"}, "before 1900"),
        ("doses", DOSE | {"reason": "forgot"}, "not taken"),
        ("doses", DOSE | {"skipped": True}, "unknown field"),
    ]:
        answer = post(http, route, body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True), answer.text
    monkeypatch.setattr(patient_reports, "MAX_DATA_POINTS", 1)
    assert post(http, "readings", [point(), point()]).status_code == 413
    assert rows(ward, Version, source="patient") == []


def test_a_patients_token_is_for_one_chart_and_nothing_else(ward, http):
    answers = {
        (a.status_code, a.text) for route in BODIES for who in ("ada", "nobody") if (a := post(http, route, who=who))
    }
    assert [status for status, _ in answers] == [403]
    receive(ward, message := oru(ward.clock(), "4.0"))
    assert http.post("/api/messages", content=message).status_code == 403
    assert len(rows(ward, Event, action="refused receive")) == 7
    del http.headers["Authorization"]
    assert {post(http, route).status_code for route in BODIES} == {401}


def test_a_feed_may_post_for_anyone(ward, http):
    sign_in(http, ward, "feed")
    assert [post(http, "readings", who=who).status_code for who in ("ada", "bea", "nobody")] == [200, 200, 404]


def test_a_token_follows_its_patient_into_a_merge_and_out_again(ward, http, chartgate):
    post(http, "symptoms")
    load(ward, BEA_INTO_ADA)
    assert post(http, "symptoms", who="ada").json()["unchanged"] == 1
    made_while_merged = chartgate("tokens", "create", "phone", "--patient", "1002").stdout.strip()
    unmerge(ward, OPERATOR, find_chart(ward, "ada"))
    assert [post(http, "readings", who=who).status_code for who in ("ada", "bea")] == [403, 200]
    assert bearer_of(ward, made_while_merged).chart == find_chart(ward, "bea")


def test_openapi_describes_each_body(http):
    paths = http.get("/openapi.json").json()["paths"]
    bodies = {route: paths[f"/api/patients/{{patient}}/{route}"]["post"]["requestBody"] for route in BODIES}
    assert bodies["doses"]["content"]["application/json"]["schema"]["required"] == ["at", "medication", "taken"]
    assert ("systolic_blood_pressure" in str(bodies["readings"]), "$ref" in str(bodies)) == (True, False)
