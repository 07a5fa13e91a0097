"""A running gateway: its listeners, its workers and the chores that keep it honest."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from gateway.agents.delivery import celery_app, check_reach, deliver_runs
from gateway.agents.last_resort import raise_overdue
from gateway.agents.schedules import start_due_runs
from gateway.agents.site_sandbox import may_run_agents, site_sandbox
from gateway.agents.worker import staffed_queues, working
from gateway.chores import Chores
from gateway.operations.technical_alerts import WATCH_SECONDS, keep_watch
from gateway.review.paging.sending import page_what_is_due
from gateway.review.paging.watching import switch_off
from gateway.store.locks import unless_taken
from gateway.store.processes import BEAT_SECONDS, GATEWAY_JOB, Heartbeat
from gateway.store.store import Store
from gateway.sync.hl7v2.listener import mllp_listener
from gateway.sync.pull.following import Follower
from gateway.sync.push.outbox import file_what_is_due
from gateway.web.server import http_server
lazy from gateway.memory.descriptions import Describer


@dataclass(frozen=True)
class Gateway:
    http_url: str
    http_port: int
    mllp_port: int
    confines_agents: bool
    runs_agents: bool


@contextmanager
def serving(store: Store, http_port: int, mllp_port: int, with_workers: bool = True) -> Iterator[Gateway]:
    """It stops in the reverse order: first the listeners, then the chores and runs that are under way."""
    store.check_origin()
    if not with_workers:
        check_reach(store)
    with ExitStack() as stack:
        stack.enter_context(store.home.being_served())
        confines, may_run = _inspect_sandbox(store)
        if with_workers and may_run:
            stack.enter_context(working(store, staffed_queues(store)))
        heartbeat = stack.enter_context(closing(Heartbeat(store, GATEWAY_JOB)))
        app = stack.enter_context(celery_app(store))
        chores = stack.enter_context(closing(Chores()))
        chores.repeat("heartbeat", heartbeat.beat, BEAT_SECONDS)
        if runs_agents := may_run or not with_workers:
            # A commit in this process rings at once; looking twice a second finds the commits of other processes.
            chores.repeat("deliver_runs", partial(deliver_runs, store, app), 0.5, bell=store.runs_waiting)
            chores.repeat("start_due_runs", partial(start_due_runs, store), seconds=5)
        _start_chores(store, chores)
        mllp_port = stack.enter_context(mllp_listener(store, mllp_port))
        # Last, because its health check promises that messages are taken.
        http_port = stack.enter_context(http_server(store, http_port))
        for source in store.settings.sources:
            chores.repeat("pull", Follower(store, source).step, seconds=1, drain=False)
        yield Gateway(store.settings.http.address(http_port), http_port, mllp_port, confines, runs_agents)


def _inspect_sandbox(store: Store) -> tuple[bool, bool]:
    """Whether this host confines agents, and whether they may run here. A role that lacks a skill stops the start."""
    with closing(site_sandbox(store)) as sandbox:
        for skill in {skill for role in store.roles.values() for skill in role.skills}:
            sandbox.declaration(skill)
        return sandbox.confines, may_run_agents(store, sandbox)


def _start_chores(store: Store, chores: Chores) -> None:
    """Every gateway does them all. Each claims its work in a transaction or takes a lock, and so acts once."""
    if not store.settings.paging.recipients:
        switch_off(store)
    for chore in (raise_overdue, page_what_is_due, Store.seal_and_witness):
        chores.repeat(chore.__name__, partial(chore, store), seconds=1)
    chores.repeat("file_what_is_due", partial(file_what_is_due, store, until=chores.stopping.is_set), seconds=1)
    chores.repeat("keep_watch", partial(keep_watch, store), WATCH_SECONDS)
    if store.settings.model and store.settings.model.describe_pages:
        describe = partial(unless_taken, store, "describe", Describer(store, store.settings.model).describe_notes)
        chores.repeat("describe_notes", describe, seconds=30, drain=False)
