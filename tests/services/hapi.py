"""HAPI's FHIR server, FHIR validator and HL7 v2 peers, built from `tests/hapi` and run as child processes."""

import contextlib
import json
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.services.availability import missing

RUN = Path(__file__).parents[1] / "hapi" / "run"
START_TIMEOUT_S = 180


@pytest.fixture(scope="session")
def hapi_build():
    for program in ("java", "mvn"):
        if not shutil.which(program):
            missing(f"HAPI needs {program}, which is not on PATH")
    build = subprocess.run([RUN, "build"], capture_output=True, encoding="utf-8", errors="replace")
    if build.returncode:
        missing(f"HAPI did not build:\n{build.stderr[-2000:]}")


@pytest.fixture(scope="session")
def hapi_url(hapi_build, tmp_path_factory):
    """The base URL of a HAPI FHIR JPA server that starts empty and is shared by the whole test run.

    HAPI answers a repeated search from its cache for 60 s unless told `Cache-Control: no-cache`.
    """
    with _serving("server", tmp_path_factory.mktemp("hapi") / "stdout") as base_url:
        yield base_url


@pytest.fixture(scope="session")
def errors_by_hapi(hapi_build):
    """A function from a JSON resource to its errors, each with `location` and `message`.

    It knows base R4 only: no US Core, LOINC or SNOMED CT.
    """

    def errors_in(resource: bytes) -> list[dict]:
        # Unlike parsing and dumping, this leaves decimals and duplicate keys for the validator to see.
        validator.stdin.write(b" ".join(resource.splitlines()) + b"\n")
        validator.stdin.flush()
        return json.loads(validator.stdout.readline())

    with subprocess.Popen([RUN, "validate"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as validator:
        yield errors_in


@pytest.fixture(scope="session")
def hapi_v2_send(hapi_build, tmp_path_factory):
    """A function that sends UTF-8 messages to a loopback port and returns MSA-1 and MSA-2 of each ACK.

    HAPI parses and re-encodes what it sends, so it cannot send an invalid message.
    """

    def send(port: int, messages: list[bytes]) -> list[tuple[str, str]]:
        if any(b"\n" in message for message in messages):
            raise ValueError("a message holds LF; end its segments with CR alone")
        file = tmp_path_factory.mktemp("hapi") / "messages.hl7"
        file.write_bytes(b"".join(message + b"\n" for message in messages))
        return _pairs(_run("v2-send", str(port), file))

    return send


@dataclass(frozen=True)
class V2Server:
    port: int
    stdout: Path

    def accepted(self) -> list[tuple[str, str]]:
        """The structure and control id of every message accepted so far."""
        _address, *lines, _unfinished = self.stdout.read_bytes().split(b"\n")
        return _pairs(lines)


@pytest.fixture
def hapi_v2_server(hapi_build, tmp_path_factory):
    """HAPI's MLLP server, new for each test. It checks v2.5.1 only, and accepts other versions unchecked."""
    stdout = tmp_path_factory.mktemp("hapi") / "stdout"
    with _serving("v2-listen", stdout) as address:
        yield V2Server(port=int(address.rpartition(":")[2]), stdout=stdout)


def _pairs(lines):
    return [tuple(line.decode().split("\t", 1)) for line in lines]


def _run(command, *arguments):
    result = subprocess.run([RUN, command, *arguments], capture_output=True)
    lines = result.stdout.splitlines()
    if result.returncode:
        reason = result.stderr.decode(errors="replace")
        pytest.fail(f"HAPI's {command} failed after {len(lines)} results:\n{reason}", pytrace=False)
    return lines


@contextlib.contextmanager
def _serving(command, stdout: Path):
    """Run a server on a port of its own choosing, and give the address it prints once it answers."""
    stderr = stdout.with_name("stderr")
    with stdout.open("wb") as out, stderr.open("wb") as err:
        process = subprocess.Popen([RUN, command, "0"], stdin=subprocess.DEVNULL, stdout=out, stderr=err)
    try:
        deadline = time.monotonic() + START_TIMEOUT_S
        while b"\n" not in stdout.read_bytes():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"HAPI's {command} did not start:\n{stderr.read_text('utf-8')}", pytrace=False)
            time.sleep(0.1)
        yield stdout.read_text("utf-8").splitlines()[0]
    finally:
        process.terminate()
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
