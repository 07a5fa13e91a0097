"""The worker's handle on its template, and on one run at a time."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection

from msgspec.json import decode, encode

from fhir_mapping.errors import ChartgateError
from gateway.agents.sandbox.layers.limits import Limits
from gateway.agents.sandbox.protocol import LAYERS, OUT_OF_MEMORY, OUT_OF_TIME, Layer, Plan, Ready
from skills.contract import Declaration

LIMITS = Limits()

_STOPS = {
    -signal.SIGSYS: "the kernel stopped it for a forbidden system call",
    -signal.SIGXCPU: "it used more than its {0.processor_seconds} s of processor time",
    OUT_OF_TIME: "it had not finished after {0.elapsed_seconds:g} s",
    OUT_OF_MEMORY: "it needed more than its {0.memory_mib} MiB of memory",
}


class RunFailed(ChartgateError):
    """A run that ended without finishing. None of its writes is kept."""


class SkillCrashed(RunFailed):
    """Its cause is the traceback, which is for the skill's author and may quote the chart."""


class Stopped(RunFailed):
    """It met one of the sandbox's walls: a forbidden system call, or a limit."""


class Sandbox:
    def __init__(self, plugins: Sequence[str] = (), limits: Limits = LIMITS, layers: Sequence[Layer] = LAYERS) -> None:
        """Fewer `layers` are for showing that each holds on its own."""
        self.limits = limits
        self._plan = Plan(list(plugins), limits, list(layers))
        self._start()

    def close(self) -> None:
        self._control.close()
        self._template.wait()

    def declaration(self, skill: str) -> Declaration:
        if skill not in self.skills:
            raise ChartgateError(skill, "there is no such skill", "`chartgate skill list` gives the skills")
        return self.skills[skill]

    @contextmanager
    def process(self, role: str) -> Iterator[Connection]:
        """A fresh process, and the socket to it. It is killed on leaving, finished or not."""
        if self._template.poll() is not None:
            self.close()
            self._start()
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [role.encode()], [theirs.fileno()])
        with Connection(ours.detach()) as connection:
            try:
                # The run says when it has started, and so has been read off the control socket.
                connection.recv_bytes(0)
                yield connection
                return
            except EOFError, ConnectionError:
                pass
            finally:
                self._control.sendall(b"k")
                ending = int(self._control.recv(16) or 0)
        if ending in _STOPS:
            raise Stopped("the sandbox", _STOPS[ending].format(self.limits))
        raise RunFailed("the sandbox", f"it ended early, with status {ending}")

    def _start(self) -> None:
        # A new interpreter with an empty environment: a fork of the worker would inherit its keys and charts.
        self._control, theirs = socket.socketpair()
        with theirs:
            self._template = subprocess.Popen(
                [sys.executable, "-P", "-m", "gateway.agents.sandbox.template", encode(self._plan)],
                stdin=theirs.fileno(),
                env={"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        with self._control.makefile("rb") as speech:
            ready = decode(speech.readline() or b'{"problem": "the template did not start"}', type=Ready)
        if ready.problem:
            self.close()
            raise ChartgateError("agents.plugins", ready.problem.strip())
        self.layers, self.unavailable = ready.layers, ready.unavailable
        self.confines = "seccomp" in ready.layers
        self.skills = {declaration.name: declaration for declaration in ready.skills}
