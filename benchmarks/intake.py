"""Messages a second over MLLP, each charted and durable before its ACK: `python -m benchmarks.intake`."""

import os
import re
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from tempfile import TemporaryDirectory

from connectors.mllp.framing import framed

MESSAGES = 4000


def admission(number: int) -> bytes:
    return _message(
        number, "ADT^A01", "EVN||20250211093000-0500", _pid(number), f"PV1|1|I|W^{number % 40}{'|' * 16}V{number}"
    )


def results(number: int) -> bytes:
    tests = ("2823-3^Potassium^LN||4.", "2951-2^Sodium^LN||14", "2075-0^Chloride^LN||10")
    observations = [f"OBX|{n}|NM|{test}{number % 9}|mmol/L|||||F" for n, test in enumerate(tests, 1)]
    return _message(
        number, "ORU^R01", _pid(number), f"OBR|1||F{number}|CHEM^Chemistry^L|||20250211081500", *observations
    )


def _pid(number: int) -> str:
    return f"PID|1||{number + 1000}^^^HOSP^MR||Family{number}^Given||19{40 + number % 60}0304|F"


def _message(number: int, kind: str, *segments: str) -> bytes:
    return "\r".join([f"MSH|^~\\&|APP|HOSP|||20250211093000-0500||{kind}|{number}|T|2.5.1", *segments, ""]).encode()


def measure(port: int, messages: list[bytes], connections: int) -> str:
    """Each connection waits for its ACK before it sends again, as real senders do."""
    waiting, latencies = [framed(message) for message in messages], []
    sent_at: dict[socket.socket, float] = {}
    started = time.perf_counter()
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
    rate, percentiles = len(messages) / (time.perf_counter() - started), statistics.quantiles(latencies, n=100)
    return f"{rate:,.0f} a second; ACK p50 {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms"


def main() -> None:
    command = [Path(sys.executable).with_name("chartgate"), "serve", "--http-port", "0", "--mllp-port", "0"]
    with TemporaryDirectory() as home:
        environment = {"PATH": os.environ["PATH"], "CHARTGATE_HOME": home}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as gateway:
            try:
                port = int(re.findall(r":(\d+)", gateway.stdout.readline())[1])
                time.sleep(5)  # The workers are still starting.
                cases = [(make, connections) for make in (admission, results) for connections in (1, 8)]
                for case, (make, connections) in enumerate(cases):
                    messages = [make(case * MESSAGES + number) for number in range(MESSAGES)]
                    print(f"{make.__name__}, {connections} connection(s): {measure(port, messages, connections)}")
            finally:
                gateway.terminate()


if __name__ == "__main__":
    main()
