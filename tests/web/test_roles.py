"""Every route, called by every kind of caller."""

import re

from gateway.store.tables import Event, Run
from gateway.web.app import FOR_PEOPLE, create_app
from tests.samples import oru, receive, rows

PEOPLE = {"clinician", "engineer", "auditor", "patient", "other patient"}
PROGRAMS = {"feed", "device", "clinician's token", "reader", "monitor"}
EVERYONE = {*PEOPLE, *PROGRAMS, "stranger"}
CLINICIAN, ENGINEER = {"clinician"}, {"engineer"}
CARERS = {"clinician", "clinician's token"}
READERS = {*CARERS, "reader"}
REPORTERS = {"feed", "engineer", "patient", "device"}
LISTS = ("alerts", "triage", "notes", "proposals", "population", "plans", "appointments")

# Who gets past the door. Each is a space-separated list of a method's paths.
ALLOWED = [
    (EVERYONE, "GET /health /ready /metrics /.well-known/jwks.json /cds-services /sign-in /sign-in/provider"),
    (EVERYONE, "GET /sign-in/callback"),
    ({*PEOPLE, *PROGRAMS}, "GET /api/me"),
    ({*PEOPLE, *READERS, "monitor"}, "GET /api/events"),
    (READERS, "GET /api/patients " + " ".join(f"/api/{name} /api/{name}/{{id}}" for name in LISTS)),
    (READERS, "GET /api/patients/{patient}/timeline /api/patients/{patient}/monitoring"),
    ({*READERS, "patient"}, "GET /api/patients/{patient} /api/patients/{patient}/tree /api/patients/{patient}/trends"),
    ({*READERS, "patient"}, "GET /api/patients/{patient}/trends/{code} /api/patients/{patient}/resources/{type}/{id}"),
    ({*READERS, "patient"}, "POST /api/patients/{patient}/questions"),
    (CLINICIAN, "POST /api/alerts/{id}/approve /api/notes/{id}/approve /api/proposals/{id}/approve"),
    (CARERS, "POST /api/alerts/{id}/acknowledge /api/triage/{id}/acknowledge /api/patients/{patient}/monitoring"),
    (CARERS, "POST /api/notes/{id}/reject /api/proposals/{id}/reject /api/notes/{id}/edit /api/notes/{id}/amend"),
    (CARERS, "POST " + " ".join(f"/api/{name}/{{id}}/resolve" for name in LISTS if name != "notes")),
    ({*READERS, *ENGINEER}, "GET /api/messages /api/messages/{id} /api/outbox /api/runs /api/runs/{id}"),
    ({*CARERS, *ENGINEER}, "POST /api/outbox/{id}/settle"),
    ({"engineer", "monitor"}, "GET /api/sources"),
    (ENGINEER, "GET /sources"),
    (ENGINEER, "POST /api/messages/{id}/replay /api/runs/{id}/retry /messages/{id}/replay /runs/{id}/retry"),
    ({"engineer", "auditor"}, "GET /api/audit /audit"),
    ({"engineer", "auditor"}, "POST /api/audit/verify /audit"),
    ({"feed", "engineer"}, "POST /api/messages"),
    (REPORTERS, "POST " + " ".join(f"/api/patients/{{patient}}/{what}" for what in ("readings", "symptoms", "doses"))),
    (PEOPLE, "GET / /frame"),
    (CLINICIAN, "GET /board /review/{document} /review/{document}/{id} /review/drafts/{id}/edit /paging/{id}"),
    (CLINICIAN, "GET /patients /patients/{patient}/timeline"),
    (CLINICIAN, "POST /review/drafts/{id}/edit /review/drafts/{id}/amend /review/{document}/{id}/{act}"),
    (CLINICIAN, "POST /patients/{patient}/monitoring"),
    ({"clinician", "patient"}, "GET /patients/{patient} /patients/{patient}/record/{path} /patients/{patient}/ask"),
    ({"clinician", "patient"}, "GET /patients/{patient}/trends /patients/{patient}/resources/{type}/{id}"),
    ({"clinician", "patient"}, "POST /patients/{patient}/ask"),
    ({"engineer", "patient"}, "POST /patients/{patient}/symptoms"),
    ({"clinician", "engineer"}, "GET /messages /messages/{id} /outbox /runs /runs/{id}"),
    ({"clinician", "engineer"}, "POST /outbox/{id}/settle"),
    # Each of these takes a secret of its own, which no role has.
    (set(), "POST /sign-in /hooks/{source} /cds-services/open-alerts"),
    (EVERYONE, "POST /paging/{id}/acknowledge/{secret}"),
    (PEOPLE, "GET /sign-in/link/{secret}"),
    (PEOPLE, "POST /sign-out"),
]
ROUTES = {(text.split()[0], path): who for who, text in ALLOWED for path in text.split()[1:]}
BODIES = {
    "edit": {"version": 99, "title": "t", "text": "t"},
    "amend": {"text": "t"},
    "questions": {"question": "potassium?"},
    "monitoring": {"is_on": True},
    **{act: {"version": 99} for act in ("approve", "acknowledge", "reject", "resolve")},
}


def address(ward, path):
    ids = ward.pages | {"notes": ward.pages["drafts"], "messages": ward.held, "runs": ward.run, "resources": "k1"}
    id = next((ids[part] for part in path.split("/") if part in ids), ward.pages["drafts"])
    names = {"patient": ward.ada, "document": "drafts", "act": "approve", "type": "Observation", "code": "2823-3"}
    return path.format(id=id, path="labs/", source="ehr", secret="wrong", **names)


def call(ward, client, method, path):
    url, body = address(ward, path), BODIES.get(path.rpartition("/")[2], {})
    if method == "GET":
        return client.get(url, params={"follow": False} if path == "/api/events" else None)
    if path.startswith("/api/"):
        return client.post(url, json=body)
    return client.post(url, data={"csrf": getattr(client, "csrf", ""), "version": 99, "question": "potassium?", **body})


def is_turned_away(answer):
    has_signed_out = "chartgate_session" in answer.headers.get("Set-Cookie", "")
    is_sent_to_sign_in = answer.headers.get("Location", "").startswith("/sign-in") and not has_signed_out
    return answer.status_code in (401, 403) or is_sent_to_sign_in


def test_the_table_names_every_route(hospital):
    described = create_app(hospital.store).openapi()["paths"]
    routes = {(method.upper(), path) for path, methods in described.items() for method in methods}
    for route in (route for module in FOR_PEOPLE for route in module.router.routes):
        routes |= {(method, re.sub(r":\w+}", "}", route.path)) for method in route.methods}
    assert routes | {("GET", "/paging/{id}")} == ROUTES.keys()


def test_each_route_admits_just_the_roles_that_it_should(ward):
    receive(ward.store, oru(ward.store.clock()))
    ward.run = rows(ward.store, Run)[0].id
    callers = {
        **{role: ward.person(role) for role in ("clinician", "engineer", "auditor")},
        "patient": ward.person("patient", record=ward.ada),
        "other patient": ward.person("patient", record=ward.bea),
        **{role: ward.program(role) for role in ("feed", "monitor")},
        "device": ward.program("device", ward.ada),
        "clinician's token": ward.program("clinician"),
        "reader": ward.program("clinician", is_read_only=True),
        "stranger": ward.stranger(),
    }
    for (method, path), allowed in ROUTES.items():
        answers = {who: call(ward, client, method, path) for who, client in callers.items()}
        admitted = {who for who, answer in answers.items() if not is_turned_away(answer)}
        assert admitted == allowed, (method, path)
        for who, answer in answers.items():
            is_plain_read = method == "GET" and who in allowed and not path.startswith("/sign-in/")
            assert answer.status_code < (400 if is_plain_read else 500), (method, path, who)
            assert who in allowed or not re.search("Quill|6\\.8", answer.text), (method, path, who)
        assert answers["stranger"].status_code == 401 or not path.startswith("/api/")


def test_a_patient_cannot_tell_another_chart_from_none_or_read_what_agents_wrote(ward):
    ada = ward.person("patient", record=ward.ada)
    for form in ("/api/patients/{}", "/patients/{}", "/api/events?follow=false&patient={}"):
        theirs, nobodys = (ada.get(form.format(who)) for who in ("bea", "nobody"))
        assert (theirs.status_code, theirs.text) == (403, nobodys.text)
    assert ada.get(f"/api/patients/{ward.ada}/tree", params={"path": "drafts/"}).status_code == 403
    assert ada.get(f"/api/patients/{ward.ada}/tree", params={"path": f"../{ward.bea}"}).status_code in (403, 404)
    assert ada.get(f"/api/patients/{ward.ada}/resources/Patient/bea").status_code == 404
    seen = [ada.get(f"/patients/{ward.ada}{page}").text for page in ("", "/record/", "/record/summary.md")]
    seen.append(ada.post(f"/api/patients/{ward.ada}/questions", json={"question": "Any alerts or notes?"}).text)
    assert not any("Critical potassium" in text for text in seen)


def test_reads_and_refusals_are_recorded_under_the_persons_name(ward):
    ward.person("clinician").get(f"/patients/{ward.ada}/record/labs/")
    ward.person("engineer").get(f"/patients/{ward.ada}")
    reads = {(event.record, event.document) for event in rows(ward.store, Event, actor="The clinician", action="read")}
    assert reads == {(ward.ada, "labs"), (ward.ada, "demographics")}
    (refusal,) = rows(ward.store, Event, action="refused read")
    assert (refusal.actor, refusal.role, refusal.record) == ("The engineer", "engineer", ward.ada)


def test_reading_a_message_is_in_its_patients_trail(ward):
    (receipt,) = receive(ward.store, oru(ward.store.clock()))
    ward.person("engineer").get(f"/messages/{receipt.message}")
    found = ward.person("auditor").get("/api/audit", params={"patient": "ada", "actor": "The engineer"}).json()
    assert [(each["action"], each["page"]) for each in found["items"]] == [("read", receipt.message)]
