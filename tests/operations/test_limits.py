"""Oversized, deeply nested and highly compressed input, through every reader, in a process with little memory."""

import gc
import gzip
import io
import os
import resource
import socket
import sys
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from multiprocessing import get_context

import httpx
import msgspec
import pytest

from connectors.mllp.client import MllpClient
from connectors.model.client import ModelClient, ModelError
from connectors.model.settings import ModelSettings
from connectors.signed_tokens import IssuerUnavailable, ask_issuer
from fhir_mapping.exact_json import encode
from gateway import cli
from gateway.home import Home
from gateway.store.credentials.tokens import issue_token
from gateway.store.store import Store
from tests.samples import OPERATOR, load, oru, patient
from tests.services.stub import Stub

MIB = 2**20
MEMORY_CAP = 768 * MIB
PROCESSOR_SECONDS = 10
MSH = b"MSH|^~\\&|LAB|FERNHILL|||20260302120000||ORU^R01|1|P|2.5.1\rPID|1||1001\r"
# Python's decoders follow the first as far as they have stack for it. They get through the second.
DEEP, DECODABLE = (b"[" * depth + b"]" * depth for depth in (400_000, 5000))
PATIENT = b'{"resourceType":"Patient","id":"deep","extension":'
POINT = b'[{"header":{"schema_id":'
GZIP = ("Content-Encoding", "gzip")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")


@cache
def bomb(start, filling=b" "):
    """It unpacks to 4 GiB."""
    return gzip.compress(start) + gzip.compress(filling * (16 * MIB)) * 256


def zip_bomb():
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export.xml", b"<HealthData>" + bytes(16 * MIB))
    return packed.getvalue()


def cap_memory(pid=0):
    resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def run_command(home, *arguments):
    """What it said, and the processor time that it took. Any exception but a clean refusal reaches the test."""
    os.environ["CHARTGATE_HOME"], sys.argv[1:] = str(home), map(str, arguments)
    gc.collect()  # What the last command left behind would have ended with its process.
    said, began = io.TextIOWrapper(io.BytesIO(), write_through=True), time.process_time()
    with redirect_stdout(said), redirect_stderr(said), pytest.raises(SystemExit) as ending:
        cli.main()
    assert ending.value.code
    return f"{said.buffer.getvalue().decode()} {ending.value.code}", time.process_time() - began


class Reply(msgspec.Struct):
    text: str


def ask_model(url):
    began = time.process_time()
    with closing(ModelClient(ModelSettings(url=url, name="m", retries=0))) as model, pytest.raises(ModelError) as error:
        model.step("", "", Reply)
    return str(error.value), time.process_time() - began


def ask_for_keys(url):
    began = time.process_time()
    with pytest.raises(IssuerUnavailable) as error:
        ask_issuer("GET", url)
    return str(error.value), time.process_time() - began


@pytest.fixture(scope="module")
def capped():
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=cap_memory) as process:

        def assert_refused(reason, function, *arguments):
            said, seconds = process.submit(function, *arguments).result()
            assert reason in said
            assert seconds < PROCESSOR_SECONDS

        yield assert_refused


FHIR, V2, WEARABLES = (
    [["import"], ["validate"]],
    [["import"], ["validate"], ["convert"]],
    [["wearables", "import", "ada"]],
)
# Which commands read it, how it starts, whether zeros follow up to 4 GiB, and the reason that it is refused.
FILES = {
    "large.json": (FHIR, lambda: PATIENT, True, "over 512 MiB"),
    "deep.json": (FHIR, lambda: PATIENT + DEEP + b"}", False, "nested too deeply"),
    "just too deep.json": (FHIR, lambda: PATIENT + b"[" * 700 + b"]" * 700 + b"}", False, "nested"),
    "decodable.json": (FHIR, lambda: PATIENT + DECODABLE + b"}", False, "nested"),
    "bundles.json": (
        FHIR,
        lambda: b'{"resourceType":"Bundle","entry":[{"resource":' * 9 + PATIENT + b"[]}" + b"}]}" * 9,
        False,
        "nested",
    ),
    "bomb.json.gz": (FHIR, lambda: bomb(PATIENT), False, "200 times"),
    "large.ndjson": (FHIR, lambda: PATIENT, True, "over 128 MiB"),
    "deep.ndjson": (FHIR, lambda: PATIENT + DEEP + b"}\n", False, "nested too deeply"),
    "bomb.ndjson.gz": (FHIR, lambda: bomb(PATIENT + b"[]}", b"\n"), False, "200 times"),
    "large.hl7": ([["import"]], lambda: MSH, True, "larger than 32 MiB"),
    "segments.hl7": (V2, lambda: MSH + b"NTE|1\r" * 200_000, False, "100,000 segments"),
    "repeats.hl7": (V2, lambda: MSH + b"NTE|" + b"~" * MIB, False, "has over"),
    "fields.hl7": (V2, lambda: MSH + b"NTE" + b"|a" * (3 * MIB), False, "has over"),
    "components.hl7": (V2, lambda: MSH + b"OBR|1\rOBX|1|CWE|" + b"^" * (3 * MIB), False, "has over"),
    "bomb.hl7.gz": ([["convert"]], lambda: bomb(MSH, b"x"), False, "200 times"),
    "bomb.zip": (WEARABLES, zip_bomb, False, "200 times"),
    "deep.xml": (WEARABLES, lambda: b"<HealthData>" + b"<a>" * 100_000, False, "nested"),
    "tag.xml": (WEARABLES, lambda: b'<HealthData><Record a="' + b"x" * (8 * MIB), True, "4 MiB"),
    "entities.xml": (
        WEARABLES,
        lambda: b'<!DOCTYPE a [<!ENTITY a "&a;&a;">]><HealthData>&a;</HealthData>',
        False,
        "entity",
    ),
    "large.csv": (
        WEARABLES,
        lambda: b"time,metric,value,unit\n" + b"2026-03-01T08:00Z,weight,70,kg\n" * 4000,
        True,
        "over 128 MiB",
    ),
    "large-points.json": (WEARABLES, lambda: POINT, True, "over 128 MiB"),
    "deep-points.json": (WEARABLES, lambda: POINT + DEEP + b"}}]", False, "nested too deeply"),
    "decodable-points.json": (WEARABLES, lambda: POINT + DECODABLE + b"}}]", False, "Expected `object`"),
    "steps-2026-03-01.json": (WEARABLES, lambda: b'[{"dateTime":' + DEEP + b"}]", False, "nested too deeply"),
}


@pytest.fixture(scope="module")
def charted_home(tmp_path_factory):
    with Store(Home(tmp_path_factory.mktemp("limits") / "home")) as store:
        load(store, patient())
    return store.home.path


@pytest.mark.parametrize("name", FILES)
def test_a_file(name, capped, charted_home, tmp_path):
    commands, start, is_huge, reason = FILES[name]
    (file := tmp_path / name).write_bytes(start())
    if is_huge:
        os.truncate(file, 4096 * MIB)
    for command in commands:
        capped(reason, run_command, charted_home, *command, file)
    file.unlink()


def test_settings_and_backups(capped, home, tmp_path):
    (tmp_path / "backup.json").write_bytes(b'{"a":' + DEEP + b"}")
    capped("not a backup", run_command, home.path, "restore", tmp_path)
    home.settings_file.write_bytes(b"a = " + DEEP)
    capped("chartgate.toml", run_command, home.path, "patients")


ANSWERS = {
    "large": lambda: (b" ", ("Content-Length", 4096 * MIB)),
    "deep": lambda: (b'{"resourceType":"Bundle","a":' + DEEP + b"}",),
    "bomb": lambda: (bomb(b"{"), GZIP),
    "bomb in a bomb": lambda: (gzip.compress(bomb(b"{")), ("Content-Encoding", "gzip, gzip")),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_models_reply(kind, capped):
    with closing(Stub(lambda _: (200, *ANSWERS[kind]()))) as server:
        capped(
            "not a chat completion" if kind in ("deep", "bomb in a bomb") else "larger than 8 MiB",
            ask_model,
            server.url,
        )


@pytest.mark.parametrize("kind", ANSWERS)
def test_an_identity_providers_answer(kind, capped):
    with closing(Stub(lambda _: (200, *ANSWERS[kind]()))) as server:
        capped("AnswerRefused" if kind in ("large", "bomb") else "no usable answer", ask_for_keys, server.url)


@pytest.mark.parametrize("kind", ANSWERS)
@pytest.mark.parametrize("asked", ["metadata", "token", "Patient", "job", "file"])
def test_a_fhir_servers_answer(kind, asked, capped, home):
    patients = {"type": "Patient", "interaction": [{"code": "read"}, {"code": "search-type"}]}
    rest = [{"mode": "server", "resource": [patients], "operation": [{"name": "export"}]}]

    def answer(path):
        if asked in path.partition("?")[0] or (asked in ("job", "file") and path.startswith("/Patient")):
            return 200, *ANSWERS[kind]()
        usual = {"resourceType": "CapabilityStatement", "fhirVersion": "4.0.1", "rest": rest, "access_token": "t"}
        output = [{"type": "Patient", "url": "file"}]
        return (
            200,
            encode(usual | {"transactionTime": "2026-03-02T12:00:00Z", "output": output}),
            ("Content-Location", "job"),
        )

    with closing(Stub(answer)) as server:
        signing_in = f'client_id = "a"\nclient_secret = "b"\ntoken_url = "{server.url}/token"'
        home.settings_file.write_text(f'[sources.ehr]\nurl = "{server.url}"\n{signing_in}')
        reason = {"large": "larger than 256 MiB", "bomb": "200 times"}.get(kind, "error:")
        capped(reason, run_command, home.path, "sync", "--bulk" if asked in ("job", "file") else "--no-bulk")
        assert any(asked in path for path in server.paths)


def test_the_listeners(chartgate, home):
    with Store(home) as store:
        load(store, patient())
        bearer = {"Authorization": f"Bearer {issue_token(store, OPERATOR, 'engine', 'feed', timedelta(days=1))}"}
    with chartgate.serving("--no-workers") as server, ExitStack() as stack:
        cap_memory(server.process.pid)
        lab = stack.enter_context(closing(MllpClient("127.0.0.1", server.mllp_port)))
        for raw in (MSH + bytes(33 * MIB), FILES["fields.hl7"][1](), FILES["segments.hl7"][1]()):
            assert lab.send(raw).code == "AR"
        unfinished = b"\x0b" + MSH + bytes(30 * MIB)
        for _ in range(30):
            with suppress(ConnectionError):
                stack.enter_context(socket.create_connection(("127.0.0.1", server.mllp_port))).sendall(unfinished)
        api = stack.enter_context(httpx.Client(base_url=f"{server.url}/api", headers=bearer, timeout=30))
        for path in ("messages", *(f"patients/1001/{kind}" for kind in ("readings", "symptoms", "doses"))):
            assert api.post(path, content=(bytes(MIB) for _ in range(33))).status_code == 413
            nested = ((POINT + each + b"}}]", []) for each in (DEEP, DECODABLE))
            for body, headers in (*nested, (bomb(b"{")[:100_000], [GZIP])):
                answer = api.post(path, content=body, headers=headers)
                assert answer.status_code == 400 or b"MSA|AR" in answer.content or answer.json()["refused"]
        assert lab.send(oru(datetime.now(UTC), "4.0")).code == "AA"
    assert "MemoryError" not in server.log
