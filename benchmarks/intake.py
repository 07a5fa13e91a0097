"""MLLP on eight connections, each message charted and durable before its ACK, with the agents running."""

import socket
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from selectors import EVENT_READ, DefaultSelector
from statistics import median
from typing import NamedTuple

import httpx

from benchmarks.figures import SCALES, Figure, faster, p99, within
from benchmarks.messages import admission, results
from benchmarks.peers.converters import bridge
from benchmarks.processes import hapi, scratch, served, started
from connectors.mllp.framing import framed
from gateway.demo.patients import FHIR_HEADERS

MESSAGES, CONNECTIONS, ROUNDS = 2000, 8, 3
KINDS = {
    "ADT^A01": (admission, "python-hl7", "python-hl7, storing nothing", 2),
    "ORU^R01, 3 results": (partial(results, 3), "raw", "committing raw bytes", 1 / 6),
}


class Pace(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.rate:,.0f} a second; ACK p50 {self.median_ms:.1f} ms, p99 {self.p99_ms:.1f} ms"


def measure(port: int, messages: list[bytes], connections: int = CONNECTIONS) -> Pace:
    """Each connection waits for its ACK before it sends again, as real senders do."""
    waiting, latencies = [framed(message) for message in messages], []
    sent_at: dict[socket.socket, float] = {}
    began = time.perf_counter()
    with DefaultSelector() as selector:
        idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]
        for connection in idle:
            selector.register(connection, EVENT_READ, connection)
        while len(latencies) < len(messages):
            for connection in idle[: len(waiting)]:
                sent_at[connection] = time.perf_counter()
                connection.sendall(waiting.pop())
            idle = [key.data for key, _ in selector.select()]
            for connection in idle:
                if b"MSA|AA" not in connection.recv(4096):
                    sys.exit("a message was not accepted")
                latencies.append(1000 * (time.perf_counter() - sent_at[connection]))
    for connection in sent_at:
        connection.close()
    return Pace(len(messages) / (time.perf_counter() - began), median(latencies), p99(latencies))


def posting_rate(url: str, messages: list[bytes]) -> float:
    """The faster converter, and a transaction for each message. It is spared the MLLP."""
    with (
        httpx.Client(headers=FHIR_HEADERS, timeout=60, trust_env=False) as client,
        ThreadPoolExecutor(CONNECTIONS) as pool,
    ):
        began = time.perf_counter()
        list(pool.map(lambda raw: client.post(url, content=bridge(raw)).raise_for_status(), messages))
        return len(messages) / (time.perf_counter() - began)


def one_round(messages: list[bytes], listener: str) -> tuple[float, float, float]:
    """Our rate and ACK p99, and the listener's rate, each from an empty store."""
    with scratch() as home:
        with served(home) as gateway:
            ours = measure(gateway.mllp_port, messages)
        with started(sys.executable, "-m", "benchmarks.peers.listeners", listener, home, home=home) as (_, port):
            return ours.rate, ours.p99_ms, measure(int(port), messages).rate


def figures() -> Iterator[Figure]:
    with hapi() as url:
        # The first pass warms the JVM.
        posted = {kind: posting_rate(url, [make() for _ in range(400)]) for kind, (make, *_) in [*KINDS.items()] * 2}
    for kind, (make, listener, peer, times) in KINDS.items():
        for scale in SCALES:
            messages, work = [make() for _ in range(MESSAGES * scale)], f"MLLP, {MESSAGES * scale:,} {kind}"
            ours, p99_ms, theirs = map(
                median, zip(*(one_round(messages, listener) for _ in range(ROUNDS)), strict=True)
            )
            yield faster(work, ours, "converting and posting to HAPI", posted[kind], 10)
            yield faster(work, ours, peer, theirs, times)
            yield within(f"{work}: ACK p99", p99_ms, 20, "ms")
