"""What a write and a read cost with ten times the patients, and with ten times one patient's history."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median

import httpx

from benchmarks.figures import SCALES, Figure, costs
from benchmarks.intake import measure
from benchmarks.messages import patient, results
from benchmarks.processes import chartgate, scratch, served
from gateway.access.policy import Principal
from gateway.home import Home
from gateway.store.credentials.tokens import issue_token
from gateway.store.directory import find_chart
from gateway.store.store import Store

PATIENTS, REPORTS, RESULTS_PER_REPORT, ROUNDS = 1000, 200, 12, 101
PATHS = {
    "Reading a summary": "summary.md",
    "Reading a chart's manifest": "manifest.md",
    "Reading a page of one test": "labs/potassium-2823-3/page-1.md",
}

Acts = dict[str, Callable[[], float]]
"""What can be done to one chart. Each gives its milliseconds."""


def about(pid: str, count: int) -> list[bytes]:
    return [re.sub(rb"PID\|[^\r]*", pid.encode(), results(RESULTS_PER_REPORT)) for _ in range(count)]


def milliseconds(request: Callable[..., httpx.Response], url: str, **options: object) -> float:
    began = time.perf_counter()
    request(url, **options).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def acts(client: httpx.Client, mllp_port: int, chart: str, pid: str) -> Acts:
    """Writing comes last, since the agents that it wakes would disturb the rest."""
    reads = {act: partial(milliseconds, client.get, f"{chart}/tree?path={path}") for act, path in PATHS.items()}
    return reads | {
        "Asking": partial(milliseconds, client.post, f"{chart}/questions", json={"question": "latest potassium"}),
        "One write": lambda: measure(mllp_port, about(pid, 1), connections=1).median_ms,
    }


@contextmanager
def hospital(others: int, histories: Sequence[int]) -> Iterator[list[Acts]]:
    """A gateway with a chart for each number of reports in `histories`. Importing them leaves no runs waiting."""
    pids = {patient(): reports for reports in histories}
    messages = [*(results(3) for _ in range(others)), *(each for chart in pids.items() for each in about(*chart))]
    with scratch() as folder, ExitStack() as stack:
        (folder / "feed.hl7").write_bytes(b"\r".join(messages))
        chartgate(home := folder / "home", "import", folder / "feed.hl7")
        token, charts = access(home, list(pids))
        gateway = stack.enter_context(served(home))
        url, headers = f"http://127.0.0.1:{gateway.http_port}/api/patients/", {"Authorization": f"Bearer {token}"}
        client = stack.enter_context(httpx.Client(base_url=url, headers=headers, trust_env=False))
        yield [acts(client, gateway.mllp_port, *each) for each in zip(charts, pids, strict=True)]


def access(home: Path, pids: list[str]) -> tuple[str, list[str]]:
    with Store(Home(home)) as store:
        token = issue_token(store, Principal("benchmark", "operator"), "benchmark", "clinician", timedelta(days=1))
        return token, [find_chart(store, re.search(r"\d{7}", pid)[0]) for pid in pids]


def figures() -> Iterator[Figure]:
    times = SCALES[-1]
    with hospital(PATIENTS, [REPORTS]) as few, hospital(PATIENTS * times, [REPORTS, REPORTS * times]) as many:
        for act in few[0]:
            # The three take turns, so that whatever else the machine does falls on all alike.
            rounds = [[chart[act]() for chart in (*few, *many)] for _ in range(ROUNDS)]
            usual, crowded, long = map(median, zip(*rounds, strict=True))
            yield costs(f"{act}, {PATIENTS * times:,} patients", crowded, "a tenth of them", usual, 1.5, "ms")
            history = f"{RESULTS_PER_REPORT * REPORTS * times:,} results in the chart"
            yield costs(f"{act}, {history}", long, "a tenth of them", crowded, 1.5, "ms")
