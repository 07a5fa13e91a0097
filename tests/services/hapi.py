"""HAPI's FHIR server, FHIR validator and HL7 v2 peers, built from `tests/hapi` and run as child processes."""

import contextlib
import shutil
import subprocess
import time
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
        process.kill()  # It holds nothing worth saving.
        process.wait()
