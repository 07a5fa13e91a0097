"""What one write and one read cost with ten times the patients, and with ten times one patient's history."""

import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import httpx

from benchmarks.figures import SCALES, Figure, costs
from benchmarks.intake import measure
from benchmarks.messages import patient, results
from benchmarks.processes import Served, scratch, served
from benchmarks.sandbox import rate
from gateway.access.policy import Principal
from gateway.home import Home
from gateway.store.credentials.tokens import issue_token
from gateway.store.directory import find_chart
from gateway.store.store import Store

PATIENTS, REPORTS = 1000, 200


def about(pid: str, count: int) -> list[bytes]:
    return [re.sub(rb"PID\|[^\r]*", pid.encode(), results(12)) for _ in range(count)]


def milliseconds(home: Path, gateway: Served, pid: str) -> tuple[float, float]:
    """Of a message's ACK, and of reading the chart's summary over HTTP."""
    with Store(Home(home)) as store:
        token = issue_token(store, Principal("benchmark", "operator"), "benchmark", "clinician", timedelta(days=1))
        chart = find_chart(store, re.search(r"\d{7}", pid)[0])
    url = f"http://127.0.0.1:{gateway.http_port}/api/patients/{chart}/tree?path=summary.md"
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as client:
        read = 1000 / rate(lambda: client.get(url).raise_for_status(), 50)
    return measure(gateway.mllp_port, about(pid, 50), connections=1).median_ms, read


def compared(what: str, usual: tuple[float, float], larger: tuple[float, float]) -> Iterator[Figure]:
    for act, before, after in zip(("One write", "One read"), usual, larger, strict=True):
        yield costs(f"{act}, {what}", after, "a tenth of that", before, 1.5, "ms")


def figures() -> Iterator[Figure]:
    with scratch() as home, served(home) as gateway:
        crowded, sent = [], 0
        for scale in SCALES:
            measure(gateway.mllp_port, [results(3) for _ in range(PATIENTS * scale - sent)])
            measure(gateway.mllp_port, about(pid := patient(), REPORTS))
            crowded.append(milliseconds(home, gateway, pid))
            sent = PATIENTS * scale
        yield from compared(f"{sent:,} patients", *crowded)
        measure(gateway.mllp_port, about(pid := patient(), REPORTS * SCALES[-1]))
        yield from compared(
            f"{12 * REPORTS * SCALES[-1]:,} results in the chart", crowded[-1], milliseconds(home, gateway, pid)
        )
