"""The process that runs are forked from. It has loaded the skills, and has never held a secret or a chart."""

import gc
import io
import os
import select
import signal
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from traceback import format_exception
from typing import NoReturn
from zoneinfo import ZoneInfo, available_timezones

from msgspec.json import Decoder, decode, encode

from gateway.agents.sandbox.agent import report_attempts, run_agent
from gateway.agents.sandbox.confinement import Confinement
from gateway.agents.sandbox.layers.seccomp import SOCKET
from gateway.agents.sandbox.plugins import load_skills
from gateway.agents.sandbox.protocol import OUT_OF_MEMORY, OUT_OF_TIME, SERVICES, Plan, Ready, Start, methods_of
from skills.contract import Skill
from skills.tables import KNOWN_TABLES

# The standard library imports these on first use, which in a run would be too late.
_IMPORTED_LATE = ("_strptime", "copy", "encodings.ascii", "encodings.latin_1", "heapq", "unicodedata")
# `ZoneInfo` reads no file for a zone that something still holds.
_zones: list[ZoneInfo] = []


def main(control: socket.socket, plan: Plan) -> None:
    try:
        skills = load_skills(plan.plugins)
    except Exception as error:  # noqa: BLE001
        _announce(control, Ready(problem="".join(format_exception(error, limit=-1)[1:])))
        return
    _load_what_runs_cannot()
    _prepare_what_each_run_would()
    confinement = Confinement(plan.layers, plan.limits)
    gc.freeze()
    declarations = [skill.declaration for skill in skills.values()]
    _announce(control, Ready(confinement.layers, confinement.unavailable, declarations))
    _fork_runs(control, confinement, skills, plan.limits.elapsed_seconds)


def _load_what_runs_cannot() -> None:
    _zones.extend(map(ZoneInfo, available_timezones()))
    for module in _IMPORTED_LATE:
        import_module(module)


def _prepare_what_each_run_would() -> None:
    """msgspec keeps what it learns of a type, which takes longer than most skills do."""
    replies = (hints["return"] for service in SERVICES for hints in methods_of(service).values())
    for kind in (Start, *replies, *(table.shape for table in KNOWN_TABLES.values())):
        Decoder(kind)


def _announce(control: socket.socket, ready: Ready) -> None:
    control.sendall(encode(ready) + b"\n")


def _fork_runs(control: socket.socket, confinement: Confinement, skills: Mapping[str, Skill], seconds: float) -> None:
    """For each socket that the worker sends: fork, wait to be told to stop, and answer with how the run ended."""
    while True:
        role, sockets, *_ = socket.recv_fds(control, 4096, 1)
        if not sockets:
            return
        if (child := os.fork()) == 0:
            _become_run(sockets[0], role.decode(), confinement, skills)
        os.close(sockets[0])
        ending = _stop_when_told(control, child, seconds)
        if control.recv(1):
            control.sendall(b"%d" % ending)


def _stop_when_told(control: socket.socket, child: int, seconds: float) -> int:
    was_told, _, _ = select.select([control], [], [], seconds)
    os.kill(child, signal.SIGKILL)
    ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return ending if was_told else OUT_OF_TIME


def _become_run(descriptor: int, role: str, confinement: Confinement, skills: Mapping[str, Skill]) -> NoReturn:
    try:
        worker = _keep_only(descriptor)
        confinement.confine(role)
        if "seccomp" in confinement.layers:
            report_attempts(worker)
        worker.send_bytes(b"")
        run_agent(worker, skills)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    finally:
        os._exit(1)


def _keep_only(descriptor: int) -> Connection:
    os.dup2(descriptor, SOCKET)
    os.closerange(0, SOCKET)
    os.closerange(SOCKET + 1, 1024)
    sys.stdout = sys.stderr = io.StringIO()
    return Connection(SOCKET)


if __name__ == "__main__":
    # A worker can be killed at any moment, and then there is nobody left to serve.
    with suppress(ConnectionError):
        main(socket.socket(fileno=sys.stdin.fileno()), decode(sys.argv[1], type=Plan))
