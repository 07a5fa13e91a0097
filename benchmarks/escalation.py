"""From sending a critical result to finding its escalation page committed, idle and behind 1,000 routine runs."""

import socket
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, costs, p99, within
from benchmarks.intake import measure
from benchmarks.messages import admission, critical_result
from benchmarks.processes import scratch, served
from connectors.mllp.framing import framed
from gateway.access.policy import GATEWAY, Principal
from gateway.agents.schedules import enrol
from gateway.home import Home
from gateway.store.directory import list_charts
from gateway.store.store import Store

RESULTS, WAITING = 200, 1000
# Each enrolled patient has two scheduled runs, which lead to more.
PATIENTS = 3000


def milliseconds_to_escalate(port: int, database: sqlite3.Connection) -> Iterator[float]:
    def count(query: str) -> int:
        return database.execute(query).fetchone()[0]

    escalations = "SELECT count(*) FROM pages WHERE document = 'escalations'"
    with socket.create_connection(("127.0.0.1", port)) as laboratory:
        for _ in range(RESULTS):
            before, message, began = count(escalations), framed(critical_result(datetime.now(UTC))), time.perf_counter()
            laboratory.sendall(message)
            laboratory.recv(4096)
            while count(escalations) == before:
                time.sleep(0.002)
            yield 1000 * (time.perf_counter() - began)
            time.sleep(0.3)


def waiting(database: sqlite3.Connection) -> int:
    return database.execute("SELECT count(*) FROM runs WHERE state = 'waiting'").fetchone()[0]


def enrol_everyone(home: Path) -> None:
    with Store(Home(home)) as store:
        for chart in list_charts(store, GATEWAY):
            enrol(store, Principal("benchmark", "operator"), chart.id)


def figures() -> Iterator[Figure]:
    with scratch() as home, served(home) as gateway, closing(sqlite3.connect(home / "chartgate.db")) as database:
        measure(gateway.mllp_port, [admission() for _ in range(PATIENTS)])
        idle = list(milliseconds_to_escalate(gateway.mllp_port, database))
        enrol_everyone(home)
        time.sleep(10)
        busy = list(milliseconds_to_escalate(gateway.mllp_port, database))
        assert waiting(database) >= WAITING, "the backlog did not last"
    work = f"Critical result to escalation, over {WAITING:,} runs waiting"
    yield costs(f"{work}: p99", p99(busy), "idle", p99(idle), 2, "ms")
    yield within(f"{work}: p99", p99(busy), 100, "ms")
    for name, of in (("median", median), ("slowest", max)):
        yield Figure(f"{work}: {name}", f"{of(busy):.0f} ms", f"idle: {of(idle):.0f}")
