"""Celery workers, each a process of its own."""

import os
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from threading import Thread

from celery import Celery, signals
from celery.exceptions import SecurityWarning

from fhir_mapping.errors import ChartgateError
from gateway.access.roles import QUEUES, Queue
from gateway.agents.delivery import TASK, celery_app, deliver_runs, queue_name
from gateway.agents.runs import carry_out
from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.site_sandbox import confining_sandbox
from gateway.child_processes import start_main
from gateway.chores import SECONDS_TO_DRAIN, Chores
from gateway.garbage import collect_in_small_steps
from gateway.home import HOME_VARIABLE, Home
from gateway.logs import fault, log, take_over_library_logs
from gateway.store.processes import BEAT_SECONDS, Heartbeat
from gateway.store.store import Store


def staffed_queues(store: Store) -> list[Queue]:
    """With no model to wait for, the model's queue needs no worker of its own, and the general ones take it."""
    return [queue for queue in QUEUES if queue != "model" or store.settings.model]


@contextmanager
def working(store: Store, queues: Iterable[Queue]) -> Iterator[None]:
    """Keep workers running. Each has one queue, so that routine work never stands in front of an emergency."""
    wanted = [queue for queue in queues for _ in range(getattr(store.settings.workers, queue))]
    with closing(_Workers(store.home, wanted)) as workers, closing(Chores()) as chores:
        chores.repeat("revive_workers", workers.revive, seconds=1)
        yield


class _Workers:
    def __init__(self, home: Home, queues: list[Queue]) -> None:
        self._home = home
        self._queues = queues
        self._processes = [self._start(queue) for queue in queues]

    def revive(self) -> None:
        for number, (queue, process) in enumerate(zip(self._queues, self._processes, strict=True)):
            if process.poll() is not None:
                log.warning("worker restarted", queue=queue, status=process.returncode)
                process.communicate()
                self._processes[number] = self._start(queue)

    def close(self) -> None:
        """Each finishes the run that it is at, and takes no other."""
        deadline = time.monotonic() + SECONDS_TO_DRAIN
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            process.kill()
            process.communicate()

    def _start(self, queue: Queue) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
        environment[HOME_VARIABLE] = str(self._home.path)
        return start_main(__name__, queue, stdout=subprocess.DEVNULL, env=environment)


def main(queue: Queue) -> None:
    try:
        _work(Home.from_environment(), queue)
    except ChartgateError as error:
        log.error("worker cannot start", cause=str(error))
        sys.exit(1)


def _work(home: Home, queue: Queue) -> None:
    with (
        Store(home, must_exist=True) as store,
        closing(confining_sandbox(store)) as sandbox,
        closing(Heartbeat(store, queue)) as heartbeat,
        closing(Chores()) as chores,
    ):
        chores.repeat("heartbeat", partial(beat_if_connected, store, heartbeat), BEAT_SECONDS)
        Thread(target=_stop_with_parent, daemon=True).start()
        collect_in_small_steps()
        consume(store, sandbox, celery_app(store), queue)


def beat_if_connected(store: Store, heartbeat: Heartbeat) -> None:
    """A worker that cannot reach the broker gets no run, and so must not count as one."""
    with celery_app(store) as app, app.connection_for_read() as connection:
        connection.ensure_connection(max_retries=0)
    heartbeat.beat()


def consume(store: Store, sandbox: Sandbox, app: Celery, queue: Queue) -> None:
    def run(run_id: str) -> None:
        try:
            carry_out(store, sandbox, run_id)
            deliver_runs(store, app)
        except Exception as error:  # noqa: BLE001
            # The run is delivered again when its lease ends.
            log.error("run interrupted", run=run_id, fault=fault(error))

    # The warning about root is for brokers that carry pickles. Ours carries a run's id as JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    signals.setup_logging.connect(lambda **_: take_over_library_logs(), weak=False)
    app.task(name=TASK)(run)
    alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    quiet = {"quiet": True, "redirect_stdouts": False}
    queues = [queue, *(set(QUEUES) - set(staffed_queues(store)) if queue == "general" else ())]
    app.Worker(
        queues=[queue_name(store, each) for each in queues], pool="solo", concurrency=1, **quiet, **alone
    ).start()


def _stop_with_parent() -> None:
    """The parent holds the other end of standard input, which closes however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
