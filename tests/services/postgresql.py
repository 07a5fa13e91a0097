import os
import shutil
import socket
import subprocess
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from tests.services.availability import missing

_numbers = count(1)


def free_port():
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgresql_server():
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not initdb:
        missing("PostgreSQL is not installed")
    programs, port = Path(initdb).resolve().parent, free_port()
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory(prefix="chartgate-postgresql-") as data:
        if user:
            shutil.chown(data, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata", data, *arguments]
            subprocess.run(command, user=user, cwd="/", check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=chartgate", "--encoding=UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log", f"{data}/log", "--options", options)
        yield f"postgresql://chartgate@127.0.0.1:{port}"
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def postgresql_url(postgresql_server):
    name = f"test_{next(_numbers)}"
    with psycopg.connect(f"{postgresql_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgresql_server}/{name}"
