"""Celery workers, each a process of its own."""

import os
import signal
import subprocess
import sys
import warnings
from contextlib import closing, suppress
from threading import Thread
from typing import cast

from celery.exceptions import SecurityWarning

from gateway.access.roles import QUEUES, Queue
from gateway.agents.delivery import TASK, celery_app, deliver_runs
from gateway.agents.runs import carry_out
from gateway.agents.sandboxes import confining_sandbox
from gateway.home import HOME_VARIABLE, Home
from gateway.logs import fault, log
from gateway.store.store import Store

SECONDS_TO_FINISH_RUN = 5


class Workers:
    """One worker for each queue, so that routine work never stands in front of an emergency."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._processes = {queue: self._start(queue) for queue in QUEUES}

    def revive(self) -> None:
        for queue, process in self._processes.items():
            if process.poll() is not None:
                log.warning("worker restarted", queue=queue, status=process.returncode)
                process.communicate()
                self._processes[queue] = self._start(queue)

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_FINISH_RUN)
            process.kill()
            process.communicate()

    def _start(self, queue: Queue) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, queue],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment | {HOME_VARIABLE: str(self._home.path)},
            start_new_session=True,
        )


def work(home: Home, queue: Queue) -> None:
    with Store(home) as store, closing(confining_sandbox(store)) as sandbox:
        app = celery_app(home, queue)

        def run(run_id: str) -> None:
            try:
                carry_out(store, sandbox, run_id)
                deliver_runs(store, app)
            except Exception as error:  # noqa: BLE001
                # Celery would log the exception's text. The run is delivered again when its lease ends.
                log.error("run interrupted", run=run_id, fault=fault(error))

        # The warning about root is for brokers that carry pickles. Ours carries a run's id as JSON.
        warnings.simplefilter("ignore", SecurityWarning)
        app.task(name=TASK)(run)
        Thread(target=_stop_with_gateway, daemon=True).start()
        quiet = {"quiet": True, "loglevel": "ERROR", "redirect_stdouts": False}
        alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        app.Worker(queues=[queue], pool="solo", concurrency=1, **quiet, **alone).start()


def _stop_with_gateway() -> None:
    """The gateway holds the other end of standard input, which closes however it dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    work(Home.from_environment(), cast(Queue, sys.argv[1]))
