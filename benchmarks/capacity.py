"""What a day's traffic costs a deployment: `python -m benchmarks.capacity embedded|redis|rabbitmq`. Linux only."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from sqlalchemy import text
from sqlmodel import col, select

from benchmarks.intake import measure
from benchmarks.processes import COMMAND, usage
from gateway.store.processes import live_processes
from gateway.store.store import Store
from gateway.store.tables import Run
from tests.faults.deployments import DEPLOYMENTS, Machine
from tests.faults.traffic import Planned, plan
from tests.samples import eventually

FLAT_OUT, STEADY, STEADY_RATE = 10_000, 2_000, 30


def send_steadily(gateways: list[Machine], messages: list[Planned]) -> None:
    with ExitStack() as stack:
        links = [stack.enter_context(socket.create_connection(("127.0.0.1", each.mllp_port))) for each in gateways]
        began, waits = time.perf_counter(), []
        for number, message in enumerate(messages):
            time.sleep(max(began + number / STEADY_RATE - time.perf_counter(), 0))
            link, sent = links[number % len(links)], time.perf_counter()
            link.sendall(b"\x0b%b\x1c\r" % message.raw)
            assert b"MSA|AA" in link.recv(4096)
            waits.append(time.perf_counter() - sent)
    print(f"At {STEADY_RATE} a second: ACK {spread(waits)}")


def send_flat_out(gateways: list[Machine], messages: list[Planned]) -> None:
    shares = [[each.raw for each in messages[n :: len(gateways)]] for n in range(len(gateways))]
    with ThreadPoolExecutor() as pool:
        results = pool.map(measure, [each.mllp_port for each in gateways], shares, [8 // len(gateways)] * len(gateways))
        print("Flat out, each gateway:", "; and ".join(map(str, results)))


def spread(seconds: list[float]) -> str:
    return f"median {1000 * median(seconds):.0f} ms, p99 {1000 * sorted(seconds)[len(seconds) * 99 // 100]:.0f} ms"


def runs(store: Store, *conditions: object) -> list[Run]:
    with store.database.snapshot() as session:
        return list(session.exec(select(Run).where(*conditions)))


def wait_for_agents(store: Store) -> None:
    while runs(store, col(Run.state).not_in(("done", "parked"))):
        time.sleep(2)


def stored_bytes(store: Store) -> int:
    of_sqlite = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    query = "SELECT pg_database_size(current_database())" if store.database.is_shared else of_sqlite
    with store.database.snapshot() as session:
        return int(session.scalar(text(query)))


def workers(store: Store) -> int:
    with store.database.snapshot() as session:
        return sum(process.job != "gateway" for process in live_processes(session, store.clock()))


def time_backup(gateway: Machine, folder: Path) -> None:
    for command, home in (("backup", gateway.home.path), ("restore", folder / "restored")):
        # With settings of its own, the new home takes the store into SQLite.
        home.mkdir(exist_ok=True)
        (home / "chartgate.toml").touch()
        began, environment = time.perf_counter(), gateway.environment | {"CHARTGATE_HOME": str(home)}
        subprocess.run([COMMAND, command, folder / "backup"], env=environment, check=True, capture_output=True)
        print(f"{command}: {time.perf_counter() - began:.1f} s")


def main(deployment: str) -> None:
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        site = DEPLOYMENTS[deployment](stack, Path(scratch), "")
        store = stack.enter_context(Store(site.gateways[0].home))
        for machine in site.machines:
            stack.enter_context(closing(machine)).start()
        eventually(lambda: workers(store) == 2 * len(site.workplaces), 120)
        time.sleep(5)
        parts = {machine.home.path.name: machine for machine in site.machines}
        parts |= {name: getattr(site, name) for name in ("database", "broker") if hasattr(site, name)}
        messages, empty = plan(STEADY + FLAT_OUT, Random(1)), stored_bytes(store)
        send_steadily(site.gateways, messages[:STEADY])
        wait_for_agents(store)
        urgent = runs(store, Run.queue == "emergency", Run.document == "labs")
        waits = [datetime.fromisoformat(run.finished_at) - datetime.fromisoformat(run.created_at) for run in urgent]
        print(f"  {len(urgent)} critical results, commit to alert: {spread([each.total_seconds() for each in waits])}")
        before = {name: usage(part.process.pid)[0] for name, part in parts.items()}
        send_flat_out(site.gateways, messages[STEADY:])
        wait_for_agents(store)
        for name, part in parts.items():
            seconds, mib = usage(part.process.pid)
            print(f"  {name}: {1000 * (seconds - before[name]) / FLAT_OUT:.2f} ms of a core a message, {mib:.0f} MiB")
        grown = stored_bytes(store) - empty
        print(
            f"{len(runs(store)):,} runs; {grown / 2**20:.0f} MiB stored, {grown / len(messages):,.0f} bytes a message"
        )
        time_backup(site.gateways[0], Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1])
