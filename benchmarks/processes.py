"""Chartgate and its peers as whole processes, and what they cost. Linux only."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

COMMAND = Path(sys.executable).with_name("chartgate")
_HAPI = Path(__file__).parents[1] / "tests/hapi/run"


class Cost(NamedTuple):
    seconds: float
    output: str


class Served(NamedTuple):
    pid: int
    http_port: int
    mllp_port: int


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="chartgate-bench-") as folder:
        yield Path(folder)


def environment(home: Path) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "CHARTGATE_HOME": str(home)}


def timed(home: Path, *command: object) -> Cost:
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=environment(home), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"failed: {' '.join(done.args)}\n{done.stderr}")
    return Cost(time.perf_counter() - began, done.stdout)


def chartgate(home: Path, *arguments: object) -> Cost:
    return timed(home, COMMAND, *arguments)


def peak_mib(home: Path, *arguments: object) -> float:
    """Of a command together with the processes that it starts. Watching slows it, so it is timed in another run."""
    command, peak = [COMMAND, *map(str, arguments)], 0.0
    with subprocess.Popen(command, env=environment(home), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, usage(process.pid)[1])
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return peak


@contextmanager
def started(*command: object, home: Path) -> Iterator[tuple[int, str]]:
    """A server's process id, and the first line that it prints."""
    with subprocess.Popen(list(map(str, command)), env=environment(home), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.pid, process.stdout.readline()
        finally:
            process.terminate()


@contextmanager
def served(home: Path) -> Iterator[Served]:
    with started(COMMAND, "serve", "--http-port", 0, "--mllp-port", 0, home=home) as (pid, line):
        time.sleep(6)  # The workers are still starting.
        yield Served(pid, *map(int, re.findall(r":(\d+)", line)))


@contextmanager
def hapi() -> Iterator[str]:
    """An empty JPA server on H2 in memory, so that it never waits for a disk."""
    subprocess.run([_HAPI, "build"], check=True)
    with scratch() as home, started(_HAPI, "server", 0, home=home) as (_, url):
        yield url.strip()


def usage(pid: int) -> tuple[float, float]:
    """The processor seconds and proportional MiB of a process and all that it has started."""
    ticks = kib = 0
    for member in _family(pid):
        with suppress(OSError, IndexError):
            ticks += sum(map(int, Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()[11:15]))
            kib += int(Path(f"/proc/{member}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return ticks / os.sysconf("SC_CLK_TCK"), kib / 1024


def _family(pid: int) -> list[int]:
    with suppress(OSError):
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
        return [pid, *(each for children in lists for child in children.split() for each in _family(int(child)))]
    return []
