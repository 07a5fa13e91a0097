import json
import time
from contextlib import ExitStack

from gateway.store.credentials.tokens import revoke_tokens
from gateway.store.tables import Event
from gateway.web.api import events
from tests.samples import OPERATOR, load, potassium, rows
from tests.web.hospital import Hospital


def changes(hospital, client, query="after=0", **headers):
    hospital.store.seal()
    lines = client.get(f"/api/events?follow=false&{query}", headers=headers).raise_for_status().text.splitlines()
    return [change for line in lines if line.startswith("data:") and (change := json.loads(line[5:]))]


def test_a_stream_resumes_where_it_stopped_on_any_gateway(database, ward, opened):
    everything = changes(ward, ward.program("clinician"))
    assert {"labs", "alerts", "messages"} <= {change["document"] for change in everything}
    assert "potassium" not in str(everything).lower()
    other = opened()
    resumed = changes(other, other.program("clinician"), **{"Last-Event-ID": str(everything[2]["position"])})
    assert resumed == everything[3:]


def test_each_role_hears_only_of_what_it_may_read(ward):
    load(ward.store, potassium("k2", of="Patient/bea"))

    def heard(client, query="after=0"):
        return {(change["document"], change["patient"]) for change in changes(ward, client, query)}

    assert heard(ward.program("engineer")) == {("messages", None)}
    assert heard(ward.program("auditor")) == set()
    assert heard(ward.program("patient", ward.ada)) == {("labs", ward.ada), ("demographics", ward.ada)}
    assert heard(ward.program("clinician"), "after=0&document=labs&document=alerts&patient=bea") == {("labs", ward.bea)}


def test_an_open_stream_is_one_recorded_read_and_ends_with_its_token(ward, monkeypatch):
    monkeypatch.setattr(events, "POLL_SECONDS", 0.01)
    ward.store.seal()
    with ward.program("clinician").stream("GET", "/api/events") as stream:
        kinds = (line for line in stream.iter_lines() if line.startswith("event:"))
        assert [next(kinds), next(kinds)] == ["event: heartbeat"] * 2
        ward.write("alerts", key="another")
        ward.store.seal()
        assert "event: change" in kinds
        revoke_tokens(ward.store, OPERATOR, "clinician")
        assert list(kinds)[-1] == "event: signed-out"
    assert len(rows(ward.store, Event, actor="token clinician")) == 1


def test_an_open_stream_does_not_hold_up_shutdown(home, clock, hospital, capfd):
    client = hospital.program("clinician")
    with ExitStack() as stack, client.stream("GET", f"{Hospital(stack, home, clock).url}/api/events") as stream:
        lines, started = stream.iter_lines(), time.monotonic()
        next(lines)
        stack.close()
        # A stream that was cut off, and not ended, would raise here.
        assert "retry: 2000" in list(lines)
    assert time.monotonic() - started < 3
    assert capfd.readouterr().err == ""
