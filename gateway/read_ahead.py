"""Makes a generator's next items while the last is being used."""

import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from fhir_mapping.errors import ChartgateError
from gateway.child_processes import start_main

BYTES_AHEAD = 2**24


def in_a_thread[T](items: Iterator[T]) -> Iterator[T]:
    """One ahead, for items that are waited for. None of them may be None."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def in_a_process[A, T](generator: Callable[[A], Iterator[T]], argument: A) -> Iterator[T]:
    """For items that take a core to make."""
    items = _from_a_process(generator, argument)
    next(items)  # It starts now, and not when its first item is wanted.
    return items


def _from_a_process[A, T](generator: Callable[[A], Iterator[T]], argument: A) -> Iterator[Any]:
    with start_main(__name__, stdout=subprocess.PIPE) as process:
        assert process.stdin
        assert process.stdout
        try:
            with suppress(BrokenPipeError), process.stdin:
                pickle.dump((generator, argument), process.stdin)
            yield None
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    yield pickle.load(process.stdout)
            if process.wait():
                raise ChartgateError("the reading process", f"it ended with status {process.returncode}", "try again")
        finally:
            process.kill()


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    generator, argument = pickle.load(sys.stdin.buffer)
    sendings, bytes_ahead = deque[Future[int]](), 0
    with ThreadPoolExecutor(1) as sender:
        for pickled in map(pickle.dumps, generator(argument)):
            sendings.append(sender.submit(_send, pickled))
            bytes_ahead += len(pickled)
            while bytes_ahead > BYTES_AHEAD:
                bytes_ahead -= sendings.popleft().result()


def _send(pickled: bytes) -> int:
    sys.stdout.buffer.write(pickled)
    sys.stdout.buffer.flush()
    return len(pickled)
