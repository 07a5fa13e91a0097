import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import pytest
from kombu import Consumer, Queue

from gateway.agents import folder_broker
from gateway.agents.delivery import TASK, celery_app
from gateway.store.store import Store


def no_pipes(*_):
    raise PermissionError


@pytest.mark.parametrize("has_pipes", [True, False])
def test_a_delivery_reaches_a_worker_that_is_already_waiting(has_pipes, home, monkeypatch):
    is_waiting, taken, select = Event(), [], folder_broker.select
    monkeypatch.setattr(folder_broker, "select", lambda *what: is_waiting.set() or select(*what))
    if has_pipes:
        # Longer than a test may take, so that only the bell can end the wait.
        monkeypatch.setattr(folder_broker, "_LONGEST_WAIT_SECONDS", 330)
    else:
        monkeypatch.setattr(os, "mkfifo", no_pipes)
    with Store(home) as store, celery_app(store) as app, app.connection_for_read() as reading:
        consumer = Consumer(reading, [Queue("runs")], on_message=taken.append, no_ack=True)
        with consumer, ThreadPoolExecutor() as pool:
            pool.submit(lambda: is_waiting.wait() and app.send_task(TASK, args=["a run"], queue="runs"))
            while not taken:
                with suppress(TimeoutError):
                    reading.drain_events()
    assert [message.decode()[0] for message in taken] == [["a run"]]


def test_a_bell_that_was_copied_as_a_plain_file_does_not_keep_a_worker_awake(home, monkeypatch):
    rung, select = [], folder_broker.select
    monkeypatch.setattr(folder_broker, "select", lambda *what: rung.extend(select(*what)[0]) or ([], [], []))
    with Store(home) as store, celery_app(store) as app, app.connection_for_read() as reading:
        (home.folder("bells") / "runs").touch()
        with Consumer(reading, [Queue("runs")], no_ack=True), pytest.raises(TimeoutError):
            reading.drain_events()
    assert rung == []
