"""Redis and RabbitMQ. Tests can share one, since each store has queues of its own."""

import os
import shutil
import socket

import amqp
import pytest
import redis

from tests.services.availability import missing
from tests.services.servers import Server, free_port


def _program(name, folder=None):
    return shutil.which(name, path=folder) or shutil.which(name) or missing(f"{name} is not installed")


class Redis(Server):
    def __init__(self):
        super().__init__()
        self.program, self.url = _program("redis-server"), f"redis://127.0.0.1:{self.port}"

    def command(self):
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        with redis.Redis("127.0.0.1", self.port, retry=None) as client:
            return client.ping()


class _PortMapper(Server):
    """Erlang would otherwise leave one running, open to the network."""

    def command(self):
        return [_program("epmd"), "-address", "127.0.0.1", "-port", str(self.port)]

    def answers(self):
        with socket.create_connection(("127.0.0.1", self.port)):
            return True


class RabbitMQ(Server):
    def __init__(self):
        super().__init__()
        # Debian's own command of this name is a wrapper, which changes user.
        self.program = _program("rabbitmq-server", "/usr/lib/rabbitmq/bin")
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}"

    def __exit__(self, *_):
        super().__exit__()
        self.mapper.__exit__()

    def prepare(self):
        self.mapper = _PortMapper().__enter__()
        (self.folder / "plugins").write_text("[].")
        (self.folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{self.port}\n")
        files = {"CONFIG_FILE": "rabbitmq.conf", "ENABLED_PLUGINS_FILE": "plugins", "CONF_ENV_FILE": "none"}
        files |= {"MNESIA_BASE": "data", "LOG_BASE": "logs"}
        self.environment = {
            **{f"RABBITMQ_{name}": str(self.folder / file) for name, file in files.items()},
            "RABBITMQ_NODENAME": "chartgate@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(self.mapper.port),
            "ERL_AFLAGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "HOME": str(self.folder),
            "PATH": os.environ["PATH"],
        }

    def command(self):
        return [self.program]

    def answers(self):
        connection = amqp.Connection(f"127.0.0.1:{self.port}")
        try:
            connection.connect()
            return True
        finally:
            connection.collect()


@pytest.fixture(scope="session")
def redis_url():
    with Redis() as server:
        yield server.url


@pytest.fixture
def rabbitmq_url():
    """For one test, since it keeps a core partly busy even when idle."""
    with RabbitMQ() as server:
        yield server.url
