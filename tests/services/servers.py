"""A server of the tests' own, on loopback, which they can kill and start again."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import mkdtemp


def free_port():
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        return probe.getsockname()[1]


class Server:
    """Subclasses give `command` and `answers`, which raises or is false until the server is ready."""

    user = None
    environment = None

    def __init__(self):
        self.port = free_port()

    def __enter__(self):
        self.folder = Path(mkdtemp(prefix="chartgate-server-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def start(self):
        with (self.folder / "output").open("ab") as output:
            options = {"user": self.user, "env": self.environment, "cwd": self.folder, "start_new_session": True}
            self.process = subprocess.Popen(self.command(), stdout=output, stderr=output, **options)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(Exception):
                if self.answers():
                    return
            time.sleep(0.1)
        self.kill()
        raise RuntimeError((self.folder / "output").read_text()[-2000:])

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
