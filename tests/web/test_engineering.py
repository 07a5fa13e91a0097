import pytest
from sqlalchemy import update

from gateway.store.tables import Event, Filing, Message, Run
from gateway.sync.hl7v2.message_view import correction, editable
from tests.samples import field_case, oru, receive, rows, values


@pytest.fixture
def engineer(ward):
    return ward.person("engineer")


def test_a_held_message_is_corrected_and_the_original_is_kept(database, ward, engineer):
    url = f"/api/messages/{ward.held}"
    text = engineer.get(url).json()["text"]
    assert engineer.post(f"{url}/replay", json={"corrected": text}).json()["id"] == ward.held
    assert engineer.post(f"{url}/replay", json={"corrected": text + text}).status_code == 400
    replayed = engineer.post(f"{url}/replay", json={"corrected": text.replace("19990101", "19500405")}).json()
    assert (replayed["state"], values(ward.store, "ada")) == ("charted", ["4.4", "6.8"])
    assert [each["id"] for each in engineer.get("/api/messages?state=corrected").json()["items"]] == [ward.held]
    segments = engineer.get(f"/api/messages/{replayed['id']}").json()["segments"]
    assert [each["resourceType"] for each in segments[-1]["fhir"]] == ["Observation"]


@pytest.mark.parametrize("case", [2, 4, 5, 8])
def test_a_correction_changes_no_byte_but_those_that_were_edited(case):
    raw = b"MSH" + field_case(case).read_bytes().split(b"MSH")[1]
    typed = editable(raw).replace("\n", "\r\n")
    assert correction(typed, raw) is None
    assert correction(typed.replace("PID|1|", "PID|2|"), raw) == raw.replace(b"PID|1|", b"PID|2|") != raw


def test_the_log_and_the_trail_page_without_gaps_or_repeats(database, ward, engineer):
    receive(ward.store, *(oru(ward.store.clock(), "4.0", order=f"F{number}") for number in range(6)))

    def walk(url, **query):
        found = engineer.get(url, params={"limit": 2, **query}).json()
        return [each["id"] for each in found["items"]] + (
            walk(url, **query | {"cursor": found["next"]}) if found["next"] else []
        )

    assert walk("/api/messages") == sorted((each.id for each in rows(ward.store, Message)), reverse=True)
    assert walk("/api/audit", action="app") == sorted(
        (e.id for e in rows(ward.store, Event, action="append")), reverse=True
    )
    (sender,) = engineer.get("/api/sources").json()["feeds"]
    assert (sender["name"], sender["health"], sender["backlog"]) == ("LAB@FERNHILL", "ok", 1)


@pytest.mark.parametrize(("found", "state"), [("present", "filed"), ("absent", "waiting"), (None, "unknown")])
def test_an_unknown_outcome_is_sent_again_only_when_found_absent(ward, engineer, found, state):
    note = ward.pages["drafts"]
    facts = {"approved_by": "Dr Tester", "approved_at": "2026-03-02T12:00:00+00:00", "basis": "", "encounter": ""}
    filing = Filing(page=note, document="drafts", version=1, target="ehr", patient="ada", state="unknown", **facts)
    ward.store.write(lambda transaction: transaction.session.add(filing))
    assert "Outcome unknown" in engineer.get("/outbox").text
    engineer.post(f"/outbox/{note}/settle", data={"csrf": engineer.csrf} | ({"found": found} if found else {}))
    assert [each["state"] for each in engineer.get("/api/outbox").json()["items"]] == [state]


def test_a_parked_run_shows_its_trace_and_cost_and_can_be_retried(ward, engineer):
    receive(ward.store, oru(ward.store.clock()))
    trace = b'[{"action": "model", "subject": "summary", "outcome": "timed out", "tokens": 1234}]'
    id = rows(ward.store, Run)[0].id
    ward.store.write(lambda t: t.execute(update(Run).filter_by(id=id).values(state="parked", tokens=2468, trace=trace)))
    assert [run["tokens"] for run in engineer.get("/api/runs?state=parked").json()["items"]] == [2468]
    assert all(shown in engineer.get(f"/runs/{id}").text for shown in ("timed out", "1,234", "2,468", "Try again"))
    assert [engineer.post(f"/api/runs/{id}/retry").status_code for _ in range(2)] == [204, 404]


def test_verification_shows_an_edited_event(ward):
    auditor = ward.person("auditor")
    assert auditor.post("/api/audit/verify").json()["is_intact"]
    ward.store.write(lambda t: t.execute(update(Event).filter_by(document="alerts").values(actor="someone else")))
    shown = auditor.post("/audit", data={"csrf": auditor.csrf}).text
    assert all(words in shown for words in ("does not verify", "was edited or forged"))
