"""The process that runs are forked from. It has loaded the skills, and has never held a secret or a chart."""

import gc
import io
import os
import select
import signal
import socket
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from multiprocessing.connection import Connection
from typing import NoReturn

from gateway.agents.sandbox.agent import run_agent
from gateway.agents.sandbox.confinement import SOCKET, WALL_SECONDS, prepare_confinement
from skills.contract import Skill


def main(control: socket.socket, skills: Mapping[str, Skill]) -> None:
    """For each socket that the worker sends: fork, wait to be told to stop, and answer with how the run ended."""
    confine = prepare_confinement()
    if confine and not _works(confine):
        confine = None
    gc.freeze()
    control.sendall(b"confined" if confine else b"unconfined")
    while sockets := socket.recv_fds(control, 1, 1)[1]:
        if (child := os.fork()) == 0:
            _become_run(sockets[0], confine, skills)
        os.close(sockets[0])
        select.select([control], [], [], WALL_SECONDS)
        os.kill(child, signal.SIGKILL)
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if control.recv(1):
            control.sendall(b"%d" % ending)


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
        run_agent(worker, skills)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=sys.stdin.fileno()), import_module(sys.argv[1]).SKILLS)
