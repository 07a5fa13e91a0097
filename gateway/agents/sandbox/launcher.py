"""The worker's handle on its template, and on one run at a time."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection

from fhir_mapping.errors import ChartgateError

_ENDINGS = {
    -signal.SIGSYS: "the kernel stopped it for a forbidden system call",
    -signal.SIGKILL: "it ran past its time limit",
    -signal.SIGXCPU: "it ran past its time limit",
}


class RunFailed(ChartgateError):
    """A run that ended without finishing. None of its writes is kept."""


class Sandbox:
    def __init__(self, library: str = "skills.library") -> None:
        self._library = library
        self._start()

    def close(self) -> None:
        self._control.close()
        self._template.wait()

    @contextmanager
    def process(self) -> Iterator[Connection]:
        """A fresh process, and the socket to it. It is killed on leaving, finished or not."""
        if self._template.poll() is not None:
            self.close()
            self._start()
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"r"], [theirs.fileno()])
        with Connection(ours.detach()) as connection:
            try:
                yield connection
                return
            except (EOFError, ConnectionError):
                pass
            finally:
                self._control.sendall(b"k")
                ending = int(self._control.recv(16) or 0)
        raise RunFailed("the sandbox", _ENDINGS.get(ending, f"it ended early, with status {ending}"))

    def _start(self) -> None:
        # A new interpreter with an empty environment: a fork of the worker would inherit its keys and charts.
        self._control, theirs = socket.socketpair()
        with theirs:
            self._template = subprocess.Popen(
                [sys.executable, "-P", "-m", "gateway.agents.sandbox.template", self._library],
                stdin=theirs.fileno(),
                env={"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                cwd="/",
                start_new_session=True,
            )
        self.confines = self._control.recv(16) == b"confined"
