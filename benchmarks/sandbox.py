"""The time to start a confined process and be rid of it: `python -m benchmarks.sandbox`."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.sandbox.protocol import LAYERS


def report(what: str, work: Callable[[], object], times: int) -> None:
    milliseconds = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        milliseconds.append((time.perf_counter() - started) * 1000)
    median, p99 = statistics.median(milliseconds), statistics.quantiles(milliseconds, n=100, method="inclusive")[-1]
    print(f"{what:<44} median {median:7.1f} ms, p99 {p99:7.1f} ms")


def start_and_stop(sandbox: Sandbox) -> None:
    with sandbox.process("benchmark"):
        pass


def interpreter(code: str) -> None:
    subprocess.run([sys.executable, "-c", code], check=True)


def main() -> None:
    for name, layers in {"no layer": (), "seccomp alone": ("seccomp",), "every layer": LAYERS}.items():
        with closing(Sandbox(layers=layers)) as sandbox:
            report(f"A run, with {name}", partial(start_and_stop, sandbox), times=500)
    report("A new interpreter, empty", partial(interpreter, "pass"), times=20)
    report("A new interpreter, with the skills", partial(interpreter, "import gateway.agents.sandbox.template"), 20)
    report("A template, once for each worker", lambda: Sandbox().close(), times=10)
    print(f"The layers on this host: {', '.join(sandbox.layers)}")


if __name__ == "__main__":
    main()
