"""The two set-ups as real processes, and the ways to break each."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from gateway.home import Home
from tests.fixtures import COMMAND
from tests.services.brokers import RabbitMQ, Redis
from tests.services.postgresql import PostgreSQL
from tests.services.servers import free_port


class Machine:
    """One `chartgate` command, with a home that no other shares."""

    def __init__(self, folder, settings, *arguments):
        self.home, self.log, self.arguments = Home(folder), folder.with_suffix(".log"), arguments
        self.home.create()
        self.home.settings_file.write_text(settings)
        self.environment = {"PATH": os.environ["PATH"], "CHARTGATE_HOME": str(folder)}
        self.process = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([COMMAND, *self.arguments], env=self.environment, stdout=log, stderr=log)

    def restart_if_down(self):
        """As a service manager would: a command that finds the database down exits."""
        if self.process is None or self.process.poll() is not None:
            self.start()

    def workers(self):
        found = []
        for children in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with suppress(OSError):
                pids = children.read_text().split()
                found += [int(pid) for pid in pids if b"agents.worker" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        return found

    def kill_workers(self):
        workers = self.workers()
        for worker in workers:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        return bool(workers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        if self.process:
            self.process.terminate()
            self.process.wait()


def gateway(folder, settings, *options):
    port = free_port()
    machine = Machine(folder, settings, "serve", "--http-port", "0", "--mllp-port", str(port), *options)
    machine.mllp_port = port
    return machine


class Embedded:
    """`serve` alone, on SQLite, with a folder for a broker."""

    def __init__(self, stack, folder, settings):
        self.gateways = self.workplaces = self.machines = [gateway(folder / "gateway", settings)]

    def kill_broker(self, seconds):
        """Whatever it held is lost, and one delivery is left half written."""
        folder = self.gateways[0].home.folder("broker")
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for delivery in folder.iterdir():
                with suppress(FileNotFoundError):
                    delivery.unlink() if time.monotonic() < deadline - seconds / 2 else os.truncate(delivery, 20)
            time.sleep(0.005)

    def restart_database(self, seconds):
        """Every process that has the file open dies, so the next must recover it from its log."""
        self.gateways[0].kill_workers()
        self.gateways[0].kill()


class Distributed:
    """Two gateways and some machines of workers, on PostgreSQL and a real broker."""

    def __init__(self, stack, folder, settings, broker, workplaces=2):
        self.database, self.broker = stack.enter_context(PostgreSQL(fsync="on")), stack.enter_context(broker())
        shared = {"database_url": self.database.new_database(), "broker_url": self.broker.url, "audit_key": "5a" * 32}
        settings = "".join(f'{name} = "{value}"\n' for name, value in shared.items()) + settings
        self.gateways = [gateway(folder / f"gateway-{n}", settings, "--no-workers") for n in range(2)]
        self.workplaces = [Machine(folder / f"workers-{n}", settings, "worker") for n in range(workplaces)]
        self.machines = [*self.gateways, *self.workplaces]

    def kill_broker(self, seconds):
        _restart(self.broker, seconds)

    def restart_database(self, seconds):
        _restart(self.database, seconds)


def _restart(server, seconds):
    server.kill()
    time.sleep(seconds)
    server.start()


DEPLOYMENTS = {
    "embedded": Embedded,
    "redis": lambda *arguments, **options: Distributed(*arguments, Redis, **options),
    "rabbitmq": lambda *arguments, **options: Distributed(*arguments, RabbitMQ, **options),
}
