"""What the kernel leaves a run: memory, the time, and one socket."""

import mmap
import resource
from collections.abc import Callable

SOCKET = 3
MEMORY_BYTES = 2**30
CPU_SECONDS = 10
WALL_SECONDS = 60

_HARMLESS_CALLS = (
    *("brk", "munmap", "mremap", "madvise", "futex", "getrandom", "clock_gettime", "gettimeofday"),
    *("rt_sigreturn", "restart_syscall", "exit", "exit_group"),
)
_LIMITS = {
    resource.RLIMIT_AS: MEMORY_BYTES,
    resource.RLIMIT_CPU: CPU_SECONDS,
    resource.RLIMIT_CORE: 0,
    resource.RLIMIT_FSIZE: 0,
    resource.RLIMIT_NPROC: 0,
}


def prepare_confinement() -> Callable[[], None] | None:
    """A function that confines its process for good, or None on a host without seccomp."""
    try:
        import pyseccomp as seccomp
    except (ImportError, RuntimeError):
        return None

    # Killing, rather than failing the call, means that a skill cannot hide an attempt by catching the error.
    allowed = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    for call in _HARMLESS_CALLS:
        allowed.add_rule(seccomp.ALLOW, call)
    for call in ("read", "write"):
        allowed.add_rule(seccomp.ALLOW, call, seccomp.Arg(0, seccomp.EQ, SOCKET))
    for call in ("mmap", "mprotect"):
        allowed.add_rule(seccomp.ALLOW, call, seccomp.Arg(2, seccomp.MASKED_EQ, mmap.PROT_EXEC, 0))

    def confine() -> None:
        for kind, limit in _LIMITS.items():
            resource.setrlimit(kind, (limit, limit))
        allowed.load()

    return confine
