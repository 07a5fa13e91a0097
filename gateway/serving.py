"""A running gateway: its listeners, its workers and the chores that keep it honest."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event, Thread

from gateway.agents.delivery import celery_app, deliver_runs
from gateway.agents.last_resort import raise_overdue
from gateway.agents.sandboxes import may_run_agents, site_sandbox
from gateway.agents.worker import Workers
from gateway.background_server import serve_in_background
from gateway.logs import fault, log
from gateway.review.paging.sending import page_what_is_due
from gateway.review.paging.watching import switch_off
from gateway.store.store import Store
from gateway.sync.listener import mllp_listener
from gateway.sync.pull.following import Follower
from gateway.sync.push.outbox import file_what_is_due
from gateway.web.app import create_app


@dataclass(frozen=True)
class Gateway:
    http_port: int
    mllp_port: int
    confines_agents: bool
    runs_agents: bool


@contextmanager
def serving(store: Store, http_port: int, mllp_port: int) -> Iterator[Gateway]:
    with ExitStack() as stack:
        stack.enter_context(store.home.being_served())
        with closing(site_sandbox(store)) as sandbox:
            runs_agents = may_run_agents(store, sandbox)
            for skill in {skill for role in store.roles.values() for skill in role.skills}:
                sandbox.declaration(skill)
        if runs_agents:
            _start_agents(stack, store)
        if not store.settings.paging.recipients:
            switch_off(store)
        for chore in (raise_overdue, page_what_is_due, file_what_is_due, Store.seal):
            stack.enter_context(_repeating(chore.__name__, partial(chore, store), every_seconds=1))
        if store.settings.model and store.settings.model.describe_pages:
            from gateway.memory.descriptions import Describer

            stack.enter_context(_repeating("describe_notes", Describer(store, store.settings.model).describe_notes, 30))
        mllp_port = stack.enter_context(mllp_listener(store, mllp_port))
        # Last, because its health check promises that messages are taken.
        http_port = stack.enter_context(serve_in_background(create_app(store), port=http_port))
        for source in store.settings.sources:
            stack.enter_context(_repeating("pull", Follower(store, source).step, every_seconds=1))
        yield Gateway(http_port, mllp_port, sandbox.confines, runs_agents)


def _start_agents(stack: ExitStack, store: Store) -> None:
    workers = stack.enter_context(closing(Workers(store.home)))
    stack.enter_context(_repeating("revive_workers", workers.revive, every_seconds=1))
    app = stack.enter_context(celery_app(store.home))
    # A commit in this process rings at once; looking twice a second finds the commits of other processes.
    stack.enter_context(_repeating("deliver_runs", partial(deliver_runs, store, app), 0.5, bell=store.runs_waiting))


@contextmanager
def _repeating(name: str, chore: Callable[[], None], every_seconds: float, bell: Event | None = None) -> Iterator[None]:
    """Each chore has a thread, so that a slow EHR delays no emergency."""
    stop = Event()
    wake = bell or Event()

    def repeat() -> None:
        while not stop.is_set():
            try:
                chore()
            except Exception as error:  # noqa: BLE001
                log.error("chore failed", chore=name, fault=fault(error))
            wake.wait(every_seconds)
            wake.clear()

    thread = Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        wake.set()
        thread.join(timeout=5)
