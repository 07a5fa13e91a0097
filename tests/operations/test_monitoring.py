from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text, update

from connectors.failures import NotSent
from connectors.mllp.client import MllpClient
from fhir_mapping.errors import ChartgateError
from gateway.agents.last_resort import PATIENCE, raise_overdue
from gateway.demo.practice_ehr import running_ehr
from gateway.operations.feeds import feeds
from gateway.operations.metrics import exposition
from gateway.operations.technical_alerts import WATCH_SECONDS, keep_watch, troubles
from gateway.settings.exchange import SourceSettings
from gateway.settings.http import HttpSettings
from gateway.settings.operations import MonitoringSettings
from gateway.store.credentials.tokens import issue_token
from gateway.store.processes import GATEWAY_JOB, Heartbeat
from gateway.store.tables import Filing, Run
from gateway.sync.hl7v2.listener import mllp_listener
from gateway.sync.pull.following import Follower
from gateway.web.server import http_server
from tests.samples import OPERATOR, oru, patient, pid, receive
from tests.services.stub import Stub

LAB = "LAB@FERNHILL"


def metrics(store):
    samples = (s for family in text_string_to_metric_families(exposition(store).decode()) for s in family.samples)
    return {" ".join([s.name.removeprefix("chartgate_"), *s.labels.values()]): s.value for s in samples}


@contextmanager
def client_of(store):
    with http_server(store, 0) as port, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        yield client


def test_the_metrics_follow_the_store(store, clock):
    store.settings.monitoring = MonitoringSettings(silent_after_minutes={LAB: 30})
    receive(store, oru(clock.now), oru(clock.now - timedelta(seconds=90), "4", patient_segment=pid(born="19990101")))
    clock.advance(seconds=31)
    before = metrics(store)
    raise_overdue(store)
    unknown = dict.fromkeys(("page", "document", "approved_by", "basis", "target", "patient", "encounter"), "x")
    store.write(lambda t: t.session.add(Filing(**unknown, version=1, approved_at=t.now, state="unknown")))
    store.write(lambda t: t.execute(update(Run).filter_by(role="patient-agent", queue="emergency").values(tokens=70)))
    after = metrics(store)
    assert (before["backlog_age_seconds emergency_runs"], after["emergency_latency_seconds 0.5"]) == (31, 31)
    assert (before["backlog unknown_outcomes"], after["backlog unknown_outcomes"]) == (0, 1)
    assert [after[f"feed_{name} {LAB}"] for name in ("lag_seconds", "silence_seconds", "backlog")] == [90, 31, 1]
    assert (after["model_tokens_total patient-agent"], after["store_up"]) == (70, 1)


def test_each_ack_is_timed(store, clock):
    before = metrics(store).get("ack_seconds_count accepted", 0)
    with mllp_listener(store, 0) as port, closing(MllpClient("127.0.0.1", port)) as client:
        client.send(oru(clock.now, "4.0"))
    assert metrics(store)["ack_seconds_count accepted"] == before + 1


def test_a_published_gateway_shows_its_metrics_only_to_a_monitor(store):
    tokens = {role: issue_token(store, OPERATOR, role, role, timedelta(days=1)) for role in ("feed", "monitor")}
    with client_of(store) as client:
        assert "chartgate_store_up 1" in client.get("/metrics").text
        store.settings.http = HttpSettings(public_url=str(client.base_url))
        answers = [client.get("/metrics", headers={"Authorization": f"Bearer {t}"}) for t in ("x", *tokens.values())]
    assert [answer.status_code for answer in answers] == [401, 401, 200]


def test_a_gateway_is_not_ready_once_a_later_release_has_migrated_the_store(store):
    with client_of(store) as client:
        assert client.get("/ready").status_code == 200
        store.write(lambda transaction: transaction.execute(text("UPDATE alembic_version SET version_num = '9999'")))
        assert (client.get("/ready").status_code, client.get("/health").status_code) == (503, 200)
    with pytest.raises(ChartgateError, match="newer"):
        Heartbeat(store, GATEWAY_JOB).beat()


def test_a_silent_sender_is_told_of_once_and_again_when_it_is_back(store, clock, capfd):
    statuses = iter([500])
    with closing(Stub(lambda _: (next(statuses, 200), b""))) as engineers:
        webhook = {"url": engineers.url, "secret": "s" * 16}
        store.settings.monitoring = MonitoringSettings(silent_after_minutes={LAB: 5}, webhook=webhook)
        receive(store, oru(clock.now - timedelta(days=30), "4.0"))
        clock.advance(minutes=5)
        keep_watch(store)
        assert engineers.bodies == []
        clock.advance(seconds=1)
        with pytest.raises(NotSent):
            keep_watch(store)
        keep_watch(store)
        keep_watch(store)
        assert metrics(store)[f"technical_alert silence {LAB}"] == 1
        receive(store, oru(clock.now - timedelta(days=30), "4.0", order="F2"))
        keep_watch(store)
    failed, raised, cleared = engineers.posted()
    assert (failed, raised["state"], cleared["state"], cleared["subject"]) == (raised, "raised", "cleared", LAB)
    assert capfd.readouterr().err.count('event="technical alert"') == 1


def test_any_sender_is_missed_after_a_day_and_one_that_is_expected_even_if_it_never_spoke(store, clock):
    store.settings.monitoring = MonitoringSettings(silent_after_minutes={"ADT@FERNHILL": 60})
    receive(store, oru(clock.now - timedelta(days=30), "4.0"))
    seen = []
    for hours in (0, 2, 24, 24 * 7):
        clock.advance(hours=hours)
        seen.append([feed.health for feed in feeds(store)])
    assert seen == [["unheard", "ok"], ["silent", "ok"], ["silent", "silent"], ["silent", "ok"]]


def test_a_source_is_failing_and_then_silent_when_its_polls_fail(store, clock):
    with ExitStack() as running:
        ehr = running.enter_context(running_ehr())
        ehr.put(patient())
        store.settings.sources["ehr"] = SourceSettings(url=ehr.url, patients=["ada"])
        follower, seen = Follower(store, "ehr"), []
        for _ in range(4):
            clock.advance(minutes=6)
            follower.step()
            seen += [(feed.health, feed.lag_seconds) for feed in feeds(store)]
            running.close()
    assert seen == [("ok", 0), ("failing", 360), ("failing", 720), ("silent", 1080)]
    assert [trouble.subject for trouble in troubles(store)] == ["ehr"]


def test_missing_workers_and_parked_runs_are_shown(store, clock, chartgate):
    heartbeats = Heartbeat(store, GATEWAY_JOB), Heartbeat(store, "general")
    receive(store, oru(clock.now))
    store.write(lambda transaction: transaction.execute(update(Run).values(state="parked")))
    clock.advance(seconds=61)
    for heartbeat in heartbeats:
        heartbeat.beat()
    assert [trouble[:2] for trouble in troubles(store)] == [("backlog", "parked_runs"), ("no worker", "emergency")]
    assert "There are parked runs" in chartgate("status").stdout


def test_an_emergency_that_waits_for_its_agent_is_seen_before_the_gateway_stands_in(store, clock):
    receive(store, oru(clock.now))
    clock.advance(seconds=PATIENCE.total_seconds() - WATCH_SECONDS - 1)
    assert [trouble[:2] for trouble in troubles(store)] == [("backlog", "emergency_runs")]
