"""Puts the layers together: finds which of them this host has, and confines each run with those."""

import errno
import os
import signal
import sys
from collections.abc import Callable, Collection
from functools import partial

from gateway.agents.sandbox.layers import landlock, limits, namespaces, privileges, seccomp
from gateway.agents.sandbox.protocol import Layer

Step = Callable[[], object]


class Confinement:
    """Making one confines the template too, which can open no file afterwards."""

    def __init__(self, wanted: Collection[Layer], allowance: limits.Limits) -> None:
        self._allowance = allowance
        self.layers: list[Layer] = []
        self.unavailable: dict[Layer, str] = {}
        # What is slow is done here, once. Compiling needs files, which the namespaces take away.
        self._adopt("seccomp", wanted, _prepare_seccomp)
        self._adopt("namespaces", wanted, _prepare_namespaces)
        for layer in ("limits", "user id", "privileges", "landlock"):
            self._adopt(layer, wanted, partial(_rehearse, self._steps("rehearsal")[layer]))
        if "privileges" in self.layers:
            privileges.hide_memory()

    def confine(self, role: str) -> None:
        """For good. If a layer that worked in rehearsal fails now, this raises, and the run never starts."""
        for layer, step in self._steps(role).items():
            if layer in self.layers:
                step()

    def _steps(self, role: str) -> dict[Layer, Step]:
        """In this order, since each takes away something that those before it need."""
        return {
            "limits": partial(limits.impose, self._allowance),
            "user id": partial(privileges.become_user_of, role),
            "privileges": privileges.drop_privileges,
            "landlock": landlock.deny_everything,
            "seccomp": seccomp.filter_system_calls,
        }

    def _adopt(self, layer: Layer, wanted: Collection[Layer], prepare: Step) -> None:
        if layer not in wanted:
            return
        try:
            if sys.platform != "linux":
                raise OSError(errno.ENOSYS, "it takes Linux")
            prepare()
        except OSError as error:
            self.unavailable[layer] = str(error.strerror)
        else:
            self.layers.append(layer)


def _prepare_seccomp() -> None:
    seccomp.compiled_filter()
    _rehearse(seccomp.filter_system_calls)
    if _ending_of(seccomp.filter_system_calls, os.getppid) != -signal.SIGSYS:
        raise OSError(errno.ENOSYS, "the kernel let a forbidden system call through")


def _prepare_namespaces() -> None:
    _rehearse(namespaces.enter_empty_namespaces)
    namespaces.enter_empty_namespaces()


def _rehearse(step: Step) -> None:
    """In a child, because a step cannot be undone, and some hosts kill a process that tries one."""
    if ending := _ending_of(step):
        raise OSError(ending, os.strerror(ending) if ending > 0 else "the host kills a process that tries it")


def _ending_of(*steps: Step) -> int:
    """Zero, an error number, or a signal's number negated."""
    if (child := os.fork()) == 0:
        status = errno.ENOSYS
        try:
            for step in steps:
                step()
            status = 0
        except OSError as error:
            status = error.errno or status
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
