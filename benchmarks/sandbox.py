"""Starting a confined process and being rid of it."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median

from benchmarks.figures import Figure, faster
from gateway.agents.sandbox.launcher import Sandbox


def rate(work: Callable[[], object], times: int) -> float:
    def seconds() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return 1 / median(seconds() for _ in range(times))


def figures() -> Iterator[Figure]:
    def start_and_stop() -> None:
        with sandbox.process("benchmark"):
            pass

    with closing(Sandbox()) as sandbox:
        ours = rate(start_and_stop, 500)
    theirs = rate(lambda: subprocess.run([sys.executable, "-c", "import skills.library"], check=True), 20)
    yield faster("Start a sandbox", ours, "a new interpreter with the skills", theirs, 20)
