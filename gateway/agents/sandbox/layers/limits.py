"""How much a run may use."""

import resource

from msgspec import Struct


class Limits(Struct, frozen=True):
    memory_mib: int = 1024
    """Address space, with the interpreter and the loaded skills."""
    processor_seconds: int = 10
    elapsed_seconds: float = 60
    requests: int = 500
    request_mib: int = 4


def impose(limits: Limits) -> None:
    _lower(resource.RLIMIT_AS, limits.memory_mib * 2**20)
    # The soft limit has a signal of its own, which tells this ending from any other.
    _lower(resource.RLIMIT_CPU, limits.processor_seconds, grace=1)
    for kind in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC):
        _lower(kind, 0)


def _lower(kind: int, limit: int, grace: int = 0) -> None:
    """A host's own limit stands where it is stricter."""
    _, ceiling = resource.getrlimit(kind)
    hard = limit + grace if ceiling == resource.RLIM_INFINITY else min(limit + grace, ceiling)
    resource.setrlimit(kind, (min(limit, hard), hard))
