import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pytest

from tests.services.availability import missing
from tests.services.servers import Server

_numbers = count(1)


class PostgreSQL(Server):
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None

    def __init__(self, fsync="off"):
        super().__init__()
        initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
        if not initdb:
            missing("PostgreSQL is not installed")
        self.programs, self.fsync = Path(initdb).resolve().parent, fsync
        self.url = f"postgresql://chartgate@127.0.0.1:{self.port}"

    def prepare(self):
        command = [self.programs / "initdb", "-Ddata", "--auth=trust", "-Uchartgate", "--encoding=UTF8", "--no-sync"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def command(self):
        return [
            self.programs / "postgres",
            "-Ddata",
            "-h127.0.0.1",
            f"-p{self.port}",
            "-k",
            "",
            f"--fsync={self.fsync}",
            # It would keep visiting the databases of all the tests that have ended.
            "--autovacuum=off",
        ]

    def answers(self):
        with psycopg.connect(f"{self.url}/postgres"):
            return True

    def kill(self):
        """An immediate shutdown, which the next start recovers from as from a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def new_database(self, template="template1"):
        name = f"test_{next(_numbers)}"
        self._administer(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{self.url}/{name}"

    @contextmanager
    def temporary_database(self, template="template1"):
        """Its hundreds of files are quick to delete only while they have not reached the disk."""
        yield (url := self.new_database(template))
        self._administer(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _administer(self, statement):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(statement)


@pytest.fixture(scope="session")
def postgresql_server():
    with PostgreSQL() as server:
        yield server


@pytest.fixture
def postgresql_url(postgresql_server):
    with postgresql_server.temporary_database() as url:
        yield url
