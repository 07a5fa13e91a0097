"""A name is planted in every kind of input, sound and broken, and looked for in all that operators see."""

import re
import socket
import subprocess
import sys
from base64 import b64decode
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import httpx
import redis

from connectors.mllp.client import MllpClient
from connectors.mllp.framing import framed
from fhir_mapping.exact_json import encode
from gateway.demo.practice_ehr import running_ehr
from gateway.store.credentials.tokens import issue_token
from gateway.store.store import Store
from gateway.store.tables import Run
from tests.ehrs import pulled
from tests.samples import OPERATOR, eventually, hl7, import_paths, notes, oru, patient, pid, potassium, rows
from tests.services.stub import Stub

NAME = "Zebulonia"
OUTCOME = encode({"resourceType": "OperationOutcome", "issue": [{"severity": "error", "diagnostics": NAME}]})
SETTINGS = """
broker_url = "{broker}"
sources.ehr = {{ url = "{ehr}", poll_seconds = 1 }}
sources.failing = {{ url = "{failing}", poll_seconds = 1 }}
model = {{ url = "{failing}/v1", name = "m", retries = 0 }}
paging = {{ public_url = "http://127.0.0.1", recipients.ward = {{ url = "{failing}/page", secret = "{failing}" }} }}
"""


def messages(now):
    named = pid().replace("Quill", NAME)
    yield oru(now, patient_segment=named, sender=f"{NAME}|{NAME}", control_id=NAME)
    yield oru(now, "7.1", order=NAME, patient_segment=named.replace("1950", "1999"))
    yield oru(now, NAME, flag=NAME, patient_segment=named)
    yield hl7(f"{NAME}^{NAME}", now, named, f"Z01|{NAME}")
    yield hl7("ADT^A01", now, *(f"{segment}{f'|{NAME}' * 45}" for segment in ("PID", "PV1", "AL1", "DG1")))
    yield hl7("ORU^R01", now, f"OBX|{NAME}", header_tail=f"{NAME}|{NAME}||||||{NAME}")


def post_everything(server, token, now):
    with closing(MllpClient("127.0.0.1", server.mllp_port)) as lab:
        for raw in messages(now):
            lab.send(raw)
    for port in (server.mllp_port, httpx.URL(server.url).port):
        with socket.create_connection(("127.0.0.1", port)) as stranger:
            stranger.sendall(framed(f"{NAME} {NAME}\r\n\r\n".encode()))
            stranger.recv(1)
    with httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {token}", "User-Agent": NAME}) as api:
        api.post("/api/messages", content=b"".join(messages(now + timedelta(seconds=1))))
        assert api.post("/api/patients/ada/symptoms", json={"at": now.isoformat(), "text": NAME}).is_success
        for path in re.findall(r'"(/[^"]*)":\{"(?:get|post)', api.get("/openapi.json").text):
            named = re.sub(r"\{.*?\}", NAME, path.replace("{patient}", "ada"))
            for body in ({"json": {NAME: NAME}}, {"content": "{" + NAME}):
                api.post(f"{named}?q={NAME}", **body)
        api.post("/sign-in", data={"username": NAME, "password": NAME})
        api.get(f"/{NAME}", headers={"Authorization": f"Bearer {NAME}", "Host": NAME, "Cookie": NAME})


def carried_by(monitor, broker):
    """Every command that Redis was given, and the bodies inside them."""
    broker.echo("the end")
    commands = "\n".join(iter(lambda: monitor.next_command()["command"], "ECHO the end"))
    bodies = [b64decode(body).decode() for body in re.findall(r'"body": "([\w+/=]+)"', commands)]
    assert bodies
    return commands + "\n".join(bodies)


def test_no_log_metric_or_broker_message_holds_it(chartgate, home, sandbox, redis_url, tmp_path):
    now = datetime.now(UTC)
    with ExitStack() as stack:
        ehr, failing = stack.enter_context(running_ehr()), stack.enter_context(closing(Stub(lambda _: (400, OUTCOME))))
        broker = stack.enter_context(redis.Redis.from_url(redis_url))
        monitor = stack.enter_context(broker.monitor())
        home.settings_file.write_text(SETTINGS.format(broker=redis_url, ehr=ehr.url, failing=failing.url))
        store = stack.enter_context(Store(home))
        tokens = {role: issue_token(store, OPERATOR, NAME, role, timedelta(days=1)) for role in ("feed", "monitor")}
        ehr.put(patient(family=NAME))
        pulled(store, "ehr")
        with chartgate.serving() as server:
            ehr.put(potassium(NAME, "6.9", now.isoformat(), note=[{"text": NAME}]), patient(NAME, NAME, name=NAME))
            post_everything(server, tokens["feed"], now)
            (file := tmp_path / f"{NAME}.hl7").write_bytes(b"".join(messages(now + timedelta(seconds=2))))
            import_paths(store, file)
            (file := tmp_path / f"{NAME}.csv").write_text(
                f"time,metric,value,unit,device\n{now},heart rate,70,bpm,{NAME}"
            )
            chartgate("wearables", "import", "ada", file)
            eventually(lambda: notes(store) and {"/page", "/metadata", "/v1/chat/completions"} <= set(failing.paths))
            eventually(lambda: {run.state for run in rows(store, Run)} <= {"done", "parked"})
            metrics = httpx.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {tokens['monitor']}"}).text
        assert 'chartgate_feed_backlog{feed="other"}' in metrics
        assert "page not delivered" in server.log
        for seen in (server.log, metrics, carried_by(monitor, broker)):
            assert NAME.lower() not in seen.lower()
    assert all(line.startswith("timestamp=") for line in server.log.splitlines())


def test_nor_does_a_fault_that_nobody_foresaw():
    script = f"""
import logging, threading, warnings
from gateway.logs import take_over_library_logs
take_over_library_logs()
threading.Thread(target=int, args=["{NAME}"]).start()
warnings.warn("{NAME}")
logging.getLogger("uvicorn.error").error("{NAME} %s", "{NAME}", exc_info=ValueError("{NAME}"))
"""
    log = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert (len(log.splitlines()), log.count("ValueError"), NAME in log) == (3, 2, False)
