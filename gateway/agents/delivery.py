"""Celery, which carries the ids of runs to workers and nothing else."""

from celery import Celery

from gateway.access.roles import Queue
from gateway.agents.runs import take_deliveries
from gateway.home import Home
from gateway.store.store import Store

TASK = "chartgate.run"
POLL_SECONDS: dict[Queue, float] = {"emergency": 0.02, "general": 0.1}


def celery_app(home: Home, queue: Queue = "general") -> Celery:
    """The broker is a folder, so that one machine needs no server."""
    folder = str(home.folder("broker"))
    app = Celery("chartgate", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike `broker_url`, these two cannot be overridden by a CELERY_BROKER_URL meant for another program.
        broker_read_url="filesystem://",
        broker_write_url="filesystem://",
        broker_transport_options={
            "data_folder_in": folder,
            "data_folder_out": folder,
            "control_folder": str(home.folder("broker-routes")),
            "polling_interval": POLL_SECONDS[queue],
        },
        task_ignore_result=True,
        worker_enable_remote_control=False,
    )
    return app


def deliver_runs(store: Store, app: Celery) -> None:
    for run in take_deliveries(store):
        app.send_task(TASK, args=[run.id], queue=run.queue, ignore_result=True)
