"""The process that runs are forked from. It has loaded the skills, and has never held a secret or a chart."""

import gc
import io
import os
import select
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from traceback import format_exception
from typing import NoReturn

from msgspec.json import encode

from gateway.agents.sandbox.agent import run_agent
from gateway.agents.sandbox.confinement import SOCKET, WALL_SECONDS, prepare_confinement
from gateway.agents.sandbox.plugins import load_skills
from gateway.agents.sandbox.protocol import Ready
from skills.contract import Skill


def main(control: socket.socket, plugins: Sequence[str]) -> None:
    """For each socket that the worker sends: fork, wait to be told to stop, and answer with how the run ended."""
    try:
        skills = load_skills(plugins)
    except Exception as error:  # noqa: BLE001
        _announce(control, Ready(problem="".join(format_exception(error, limit=-1)[1:])))
        return
    confine = prepare_confinement()
    if confine and not _works(confine):
        confine = None
    gc.freeze()
    _announce(control, Ready(bool(confine), [skill.declaration for skill in skills.values()]))
    while sockets := socket.recv_fds(control, 256, 1)[1]:
        if (child := os.fork()) == 0:
            _become_run(sockets[0], confine, skills)
        os.close(sockets[0])
        select.select([control], [], [], WALL_SECONDS)
        os.kill(child, signal.SIGKILL)
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if control.recv(1):
            control.sendall(b"%d" % ending)


def _announce(control: socket.socket, ready: Ready) -> None:
    control.sendall(encode(ready) + b"\n")


def _works(confine: Callable[[], None]) -> bool:
    """Whether a confined child gets as far as a forbidden call, and dies of it."""
    if (child := os.fork()) == 0:
        try:
            confine()
            os.getppid()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSYS


def _become_run(descriptor: int, confine: Callable[[], None] | None, skills: Mapping[str, Skill]) -> NoReturn:
    try:
        os.dup2(descriptor, SOCKET)
        os.closerange(0, SOCKET)
        os.closerange(SOCKET + 1, 1024)
        sys.stdout = sys.stderr = io.StringIO()
        worker = Connection(SOCKET)
        if confine:
            confine()
        worker.send_bytes(b"")
        run_agent(worker, skills)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=sys.stdin.fileno()), sys.argv[1:])
