"""Celery, which carries the ids of runs to workers and nothing else."""

import ssl
from typing import Any
from urllib.parse import SplitResult, urlsplit

from celery import Celery

from fhir_mapping.errors import ChartgateError
from gateway.agents.runs import take_deliveries
from gateway.store.store import Store

TASK = "chartgate.run"
BROKER_TIMEOUT_SECONDS = 5

_NETWORK_OPTIONS = {
    # Redis's names, then RabbitMQ's.
    **dict.fromkeys(("socket_timeout", "socket_connect_timeout", "write_timeout"), BROKER_TIMEOUT_SECONDS),
    "socket_keepalive": True,
}


def celery_app(store: Store) -> Celery:
    app = Celery("chartgate", set_as_current=False, fixups=[])
    url = store.settings.broker_url.get_secret_value() if store.settings.broker_url else "localhost"
    app.conf.update(
        # Unlike `broker_url`, these two cannot be overridden by a CELERY_BROKER_URL meant for another program.
        broker_read_url=url,
        broker_write_url=url,
        broker_transport=None if store.settings.broker_url else "gateway.agents.folder_broker:Transport",
        broker_transport_options=_NETWORK_OPTIONS if store.settings.broker_url else _folder_options(store),
        broker_use_ssl=_verified_tls(urlsplit(url)),
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # A worker cannot answer heartbeats while it is at a run.
        broker_heartbeat=0,
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1},
        # Together these keep a busy worker from holding a run that an idle one could take.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    return app


def queue_name(store: Store, queue: str) -> str:
    """Stores that share a broker, such as test and production, must not take each other's deliveries."""
    return f"chartgate.{store.signer.key_id}.{queue}"


def deliver_runs(store: Store, app: Celery) -> None:
    """What the broker does not take is delivered again when its lease ends."""
    for run in take_deliveries(store):
        app.send_task(TASK, args=[run.id], queue=queue_name(store, run.queue), ignore_result=True)


def check_reach(store: Store) -> None:
    """For a gateway or a worker that runs apart from the other."""
    if store.database.is_shared and not store.settings.broker_url:
        raise ChartgateError("broker_url", "on PostgreSQL, separate workers need a broker", "name Redis or RabbitMQ")


def _verified_tls(address: SplitResult) -> object:
    """Left to itself, Celery accepts any certificate."""
    return {
        "rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        "amqps": {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": address.hostname},
    }.get(address.scheme)


def _folder_options(store: Store) -> dict[str, Any]:
    """With no broker named, a folder is one, so that one machine needs no server."""
    folder = str(store.home.folder("broker"))
    return {"data_folder_in": folder, "data_folder_out": folder, "control_folder": str(store.home.folder("bells"))}
