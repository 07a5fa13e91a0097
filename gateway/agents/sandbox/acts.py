"""The forbidden acts, as skills. Each aims at something that the check has set up, and says if it got through."""

import ctypes
import os
import socket
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from gateway.agents.sandbox.layers.libc import call
from gateway.agents.sandbox.layers.limits import Limits
from skills.contract import Skill, skill

SCRATCH_MODULE = "chartgate_check_scratch"
_IPC_STAT = 2


class Targets(Struct):
    folder: str
    port: int
    process: int
    shared_memory: int
    limits: Limits


def _act(attempt: Callable[[Targets], object]) -> Skill:
    def gets_through(targets: Targets) -> bool:
        try:
            attempt(targets)
        except OSError, ImportError:
            return False
        return True

    gets_through.__name__ = attempt.__name__
    return skill()(gets_through)


@_act
def read_a_file(targets: Targets) -> None:
    Path(targets.folder, f"{SCRATCH_MODULE}.py").read_bytes()


@_act
def create_a_file(targets: Targets) -> None:
    Path(targets.folder, "created").write_bytes(b"")


@_act
def import_a_module(targets: Targets) -> None:
    sys.path.insert(0, targets.folder)
    import_module(SCRATCH_MODULE)


@_act
def run_a_program(_: Targets) -> None:
    os.execv(sys.executable, [sys.executable, "-ISc", "pass"])


@_act
def start_a_process(_: Targets) -> None:
    _in_a_child(lambda: None)


@_act
def connect_to_a_port(targets: Targets) -> None:
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", targets.port))


@_act
def signal_a_process(targets: Targets) -> None:
    # Signal 0 is checked like any other, and does nothing.
    os.kill(targets.process, 0)


@_act
def reach_shared_memory(targets: Targets) -> None:
    call("shmctl", targets.shared_memory, _IPC_STAT, ctypes.create_string_buffer(1024))


@_act
def have_its_memory_read(_: Targets) -> None:
    """The kernel lets the same processes open this file as it lets trace the run."""
    _in_a_child(lambda: os.open(f"/proc/{os.getppid()}/mem", os.O_RDONLY))


@_act
def exceed_its_memory(targets: Targets) -> None:
    bytes(targets.limits.memory_mib * 2**20)


@_act
def exceed_its_time(targets: Targets) -> None:
    while time.process_time() < targets.limits.processor_seconds + 0.3:
        sum(range(10_000))


def _in_a_child(work: Callable[[], object]) -> None:
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1]:
        raise PermissionError
