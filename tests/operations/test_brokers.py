"""The main story, with the gateway and the workers apart."""

import os
import socket
import subprocess
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
from kombu.exceptions import OperationalError

from connectors.tls import server_context
from fhir_mapping.errors import ChartgateError
from gateway.agents.delivery import TASK, celery_app
from gateway.agents.worker import beat_if_connected
from gateway.demo.messages import AUTHORITY, LAB, critical_potassium, record_number
from gateway.demo.patients import seed
from gateway.settings import checked_settings, load_settings
from gateway.store.processes import Heartbeat
from gateway.store.store import Store
from gateway.store.tables import Process
from tests.samples import eventually, rows
from tests.services.brokers import Redis


def test_the_main_story_on_postgresql_and_rabbitmq(
    chartgate, home, ehr_url, sandbox, postgresql_url, rabbitmq_url, monkeypatch, tmp_path
):
    patient = next(each.resource for each in seed(ehr_url) if each.fixture == "kidney-disease")
    monkeypatch.setenv("CHARTGATE_DATABASE_URL", postgresql_url)
    monkeypatch.setenv("CHARTGATE_BROKER_URL", rabbitmq_url)
    monkeypatch.setenv("CHARTGATE_AUDIT_KEY", "5a" * 32)
    home.settings_file.write_text(
        f'[sources.ehr]\nurl = "{ehr_url}"\n'
        f'[senders."{LAB}"]\nauthorities = {{ {AUTHORITY} = "{record_number(patient)["system"]}" }}\n'
    )
    chartgate("sync", "--patient", patient["id"])
    with chartgate.serving("--no-workers") as server:
        monkeypatch.setenv("CHARTGATE_HOME", str(tmp_path / "another machine"))
        with chartgate.working() as worker:
            monkeypatch.setenv("CHARTGATE_HOME", str(home.path))
            server.send(critical_potassium(patient, datetime.now(UTC)))
            note = eventually(lambda: chartgate.json("notes"))[0]
            chartgate("notes", "approve", note["id"], "--clinician", "Dr Tester")
            reference = eventually(
                lambda: next(n for n in chartgate.json("notes") if n["id"] == note["id"])["filing"]["reference"]
            )
    assert (server.process.returncode, worker.returncode, server.log) == (0, 0, "")
    assert [alert["by"] for alert in chartgate.json("alerts") if alert["priority"] == "emergency"] == ["patient-agent"]
    assert b"6.8 mmol/L" in b64decode(httpx.get(f"{ehr_url}/{reference}").json()["content"][0]["attachment"]["data"])
    chartgate("audit", "verify")


def test_workers_apart_on_postgresql_need_a_store_and_a_broker(chartgate, home, postgresql_url, monkeypatch):
    monkeypatch.setenv("CHARTGATE_DATABASE_URL", postgresql_url)
    assert "there is no store" in chartgate("worker", status=1).stderr
    with Store(home):
        assert "need a broker" in chartgate("worker", status=1).stderr


def test_a_worker_counts_only_while_it_reaches_the_broker(home):
    with Redis() as broker:
        home.settings_file.write_text(f'broker_url = "{broker.url}"')
        with Store(home) as store:
            beat_if_connected(store, Heartbeat(store, "general"))
            broker.kill()
            with pytest.raises(OperationalError):
                beat_if_connected(store, Heartbeat(store, "emergency"))
            assert [process.job for process in rows(store, Process)] == ["general"]


@pytest.mark.parametrize(
    "setting",
    ['broker_url = "redis://u:hunter/2@127.0.0.1:1"', 'database_url = "postgresql://u:2@hunter@127.0.0.1:1/x"'],
)
def test_a_password_that_breaks_its_url_is_not_quoted(home, setting):
    home.settings_file.write_text(setting)
    with pytest.raises(ChartgateError, match=r"its password.*%") as refusal:
        Store(home)
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("url", ["memory://", "redis://", "sqs://key:hunter2@queue"])
def test_only_redis_and_rabbitmq_are_brokers(url):
    with pytest.raises(ChartgateError, match="broker_url: not a redis") as refusal:
        checked_settings({"broker_url": url}, "settings")
    assert "hunter2" not in str(refusal.value)


def test_the_folder_never_hands_over_half_a_delivery(home):
    def send_all():
        for number in range(300):
            app.send_task(TASK, args=[number], queue="runs")

    with Store(home) as store, celery_app(store) as app, app.connection_for_read() as reading:
        (home.folder("broker") / "0.runs.msg").write_text('{"damaged by a power c')
        channel, taken = reading.default_channel, []
        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send_all)
            while len(taken) < 300 and not (sending.done() and not any(home.folder("broker").iterdir())):
                if message := channel.basic_get("runs", no_ack=True):
                    taken.append(message.decode()[0][0])
    assert taken == list(range(300))


@pytest.mark.parametrize("scheme", ["rediss", "amqps"])
@pytest.mark.parametrize(("host", "is_trusted"), [("localhost", True), ("localhost", False), ("127.0.0.1", True)])
def test_a_broker_is_spoken_to_only_if_its_certificate_fits(scheme, host, is_trusted, home, tmp_path, monkeypatch):
    pem = tmp_path / "broker.pem"
    options = (
        "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=b -addext subjectAltName=DNS:localhost"
    )
    subprocess.run(["openssl", "req", *options.split(), "-out", pem, "-keyout", pem], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem) if is_trusted else os.devnull)

    def first_words():
        with listener, suppress(OSError), server_context(pem, pem, None).wrap_socket(listener.accept()[0], True) as tls:
            return tls.recv(4)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(10)
        monkeypatch.setenv("CHARTGATE_BROKER_URL", f"{scheme}://user:password@{host}:{listener.getsockname()[1]}")
        heard = pool.submit(first_words)
        connection = celery_app(SimpleNamespace(settings=load_settings(home))).connection_for_write()
        with connection, suppress(*connection.connection_errors):
            connection.connect()
        assert bool(heard.result()) == (is_trusted and host == "localhost")
