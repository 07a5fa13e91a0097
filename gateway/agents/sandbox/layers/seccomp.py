"""The system calls that are left to a run: for memory, the time, and one socket."""

import ctypes
import errno
import mmap
import os
import struct
from functools import cache

from gateway.agents.sandbox.layers.libc import forgo_new_privileges, prctl

SOCKET = 3

_HARMLESS_CALLS = (
    *("brk", "munmap", "mremap", "madvise", "futex", "getrandom", "clock_gettime", "gettimeofday"),
    *("rt_sigreturn", "restart_syscall", "exit", "exit_group"),
)
_PR_SET_SECCOMP, _FILTER_MODE = 22, 2
_INSTRUCTION_BYTES = 8


def filter_system_calls() -> None:
    program = compiled_filter()
    forgo_new_privileges()
    sock_fprog = struct.pack("HP", len(program) // _INSTRUCTION_BYTES, ctypes.addressof(program))
    prctl(_PR_SET_SECCOMP, _FILTER_MODE, sock_fprog)


@cache
def compiled_filter() -> ctypes.Array[ctypes.c_char]:
    """The template compiles it once, so that a run has only to load it."""
    try:
        import pyseccomp as seccomp
    except ImportError, RuntimeError:
        raise OSError(errno.ENOENT, "libseccomp is not installed") from None

    # Killing, rather than failing the call, means that a skill cannot hide an attempt by catching the error.
    allowed = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    for name in _HARMLESS_CALLS:
        allowed.add_rule(seccomp.ALLOW, name)
    for name in ("read", "write"):
        allowed.add_rule(seccomp.ALLOW, name, seccomp.Arg(0, seccomp.EQ, SOCKET))
    for name in ("mmap", "mprotect"):
        allowed.add_rule(seccomp.ALLOW, name, seccomp.Arg(2, seccomp.MASKED_EQ, mmap.PROT_EXEC, 0))
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as exported:
        with os.fdopen(writing, "wb") as pipe:
            allowed.export_bpf(pipe)
        program = exported.read()
    return ctypes.create_string_buffer(program, len(program))
