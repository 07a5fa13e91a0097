import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from connectors.mllp.client import MllpClient
from gateway.agents.sandbox.launcher import Sandbox
from gateway.demo.practice_ehr import running_ehr
from gateway.home import Home
from gateway.store.database import Database
from gateway.store.migrations import migrate
from gateway.store.store import Store
from tests.services.availability import missing
from tests.services.warm_command import run_warm

COMMAND = Path(sys.executable).with_name("chartgate")


class Clock:
    def __init__(self):
        self.now = datetime(2026, 3, 2, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def home():
    home = Home.from_environment()
    home.create()
    return home


def make_tables(file, url=None):
    with closing(Database(file, url)) as database, database.writing("READ COMMITTED") as session:
        migrate(session.connection())


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    make_tables(file := tmp_path_factory.mktemp("template") / "tables.db")
    return file


@pytest.fixture(scope="session")
def postgresql_template(postgresql_server):
    make_tables(None, url := postgresql_server.new_database())
    return url.rpartition("/")[2]


@pytest.fixture
def migrated_home(home, sqlite_template):
    """A home whose empty tables are copied, since making them takes longer than most tests. The key is its own."""
    shutil.copy(sqlite_template, home.database_file)
    return home


@pytest.fixture
def migrated_postgresql_url(postgresql_server, postgresql_template):
    with postgresql_server.temporary_database(postgresql_template) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    """Runs a test on both databases."""
    if request.param == "postgresql":
        monkeypatch.setenv("CHARTGATE_DATABASE_URL", request.getfixturevalue("migrated_postgresql_url"))
    return request.param


@pytest.fixture
def store(database, migrated_home, clock):
    with Store(migrated_home, clock) as store:
        yield store


@pytest.fixture(scope="session")
def sandbox():
    with closing(Sandbox()) as sandbox:
        if not sandbox.confines:
            missing("this host has no seccomp")
        yield sandbox


@pytest.fixture
def ehr_url():
    with running_ehr() as ehr:
        yield ehr.url


@dataclass
class Served:
    process: subprocess.Popen
    url: str
    mllp_port: int
    log: str | None = None
    """Known once it has stopped."""

    def send(self, message):
        with closing(MllpClient("127.0.0.1", self.mllp_port)) as client:
            assert client.send(message).code == "AA"

    def kill_workers(self):
        """How many there were."""
        workers = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        for worker in workers:
            os.kill(int(worker), signal.SIGKILL)
        return len(workers)


class Chartgate:
    """The installed command. Unless it is `cold`, those that soon end skip the imports that are most of their time."""

    def __init__(self, cold=False):
        self._run = partial(subprocess.run, capture_output=True, text=True) if cold else run_warm

    def __call__(self, *arguments, status=0, typed=""):
        result = self._run([*map(str, (COMMAND, *arguments))], input=typed)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    @contextmanager
    def serving(self, *options):
        command = [COMMAND, "serve", "--http-port", "0", "--mllp-port", "0", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                ports = re.findall(r":(\d+)", process.stdout.readline())
                assert ports, process.stderr.read()
                server = Served(process, f"http://127.0.0.1:{ports[0]}", int(ports[1]))
                yield server
            finally:
                process.terminate()
            server.log = process.stderr.read()

    @contextmanager
    def working(self, *options):
        with subprocess.Popen([COMMAND, "worker", *options], stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout.readline().startswith("Working")
                yield process
            finally:
                process.terminate()


@pytest.fixture
def chartgate():
    return Chartgate()
