"""The life of a run: waiting, delivered, running, then done or parked. The row is the truth, not the broker."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from threading import Event, Thread

from sqlalchemy import bindparam, exists, func, or_, tuple_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from fhir_mapping.wording import one_line
from gateway.access.roles import QUEUES
from gateway.agents.host import run_skill
from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.turn import Turn
from gateway.logs import fault, log
from gateway.store.database import StoreUnavailable
from gateway.store.processes import count_by_job
from gateway.store.store import Store
from gateway.store.tables import Run
from gateway.store.tables.agents import Step
from gateway.store.transaction import Transaction
lazy from gateway.agents.tasks.note_wording import word_note

LEASE = timedelta(seconds=10)
RETRY_AFTER = timedelta(seconds=1)
MAX_FAILURES = 3
# Few runs are with the broker at once, so a backlog waits in the database, where the most urgent goes next.
IN_FLIGHT_PER_WORKER = 4

_IN_FLIGHT = ("delivered", "running")
_other = aliased(Run)
# One role takes one document's events one at a time, in order, except that the more urgent go first.
_HAS_ONE_AHEAD = exists().where(
    *(getattr(_other, name) == getattr(Run, name) for name in ("record", "role", "document", "queue")),
    col(_other.state).in_(("waiting", *_IN_FLIGHT)),
    or_(
        col(_other.state) != "waiting",
        tuple_(col(_other.rank), col(_other.id)) < tuple_(col(Run.rank), col(Run.id)),
    ),
)
_IS_DUE = col(Run.due_at) <= bindparam("now")
_ANY_DUE = select(Run.id).where(col(Run.state).in_(("waiting", *_IN_FLIGHT)), _IS_DUE).limit(1)
_LOST = select(Run).where(col(Run.state).in_(_IN_FLIGHT), _IS_DUE)
_COUNTS_IN_FLIGHT = select(Run.queue, func.count()).where(col(Run.state).in_(_IN_FLIGHT)).group_by(Run.queue)
_NEXT = (
    select(Run)
    .where(Run.state == "waiting", Run.queue == bindparam("queue"), _IS_DUE, ~_HAS_ONE_AHEAD)
    .order_by(col(Run.rank), col(Run.id))
    .limit(bindparam("room"))
)


def take_deliveries(store: Store) -> list[Run]:
    """Mark as delivered the runs to hand to the broker now: new ones, and those whose worker has gone silent."""
    with store.database.snapshot() as session:
        if not _deliverable(session, stamp(store.clock())):
            return []

    def take(transaction: Transaction) -> list[Run]:
        runs = _deliverable(transaction.session, transaction.now)
        for run in runs:
            run.failures += run.state == "running"
            run.state = "delivered" if run.failures < MAX_FAILURES else "parked"
            run.due_at = stamp(transaction.moment + LEASE)
            if run.state == "parked":
                run.problem = run.problem or "its worker stopped, or fell silent"
        return [run for run in runs if run.state == "delivered"]

    return store.write(take)


def carry_out(store: Store, sandbox: Sandbox, run_id: str) -> None:
    """A second delivery of the same run does nothing."""
    if not (run := store.write(partial(_claim, run_id))):
        return
    steps: list[Step] = []
    try:
        with _lease_kept(store, run):
            turn = Turn(store, run.role, run.record, run.cause, run.depth, steps)
            _act(sandbox, turn, run.queue)
        store.write(partial(_finish, run, turn))
    except Exception as error:  # noqa: BLE001
        log.warning("run failed", run=run.id, role=run.role, fault=fault(error))
        store.write(partial(_fail, run, steps, str(error) if isinstance(error, ChartgateError) else fault(error)))


def work_off(store: Store, sandbox: Sandbox) -> None:
    """Carry out in this process all that is due, and all that it leads to. For a store that no worker serves."""
    while runs := take_deliveries(store):
        for run in runs:
            carry_out(store, sandbox, run.id)


def _act(sandbox: Sandbox, turn: Turn, queue: str) -> None:
    if queue == "model":
        word_note(sandbox, turn)
    else:
        for skill in turn.routine:
            run_skill(sandbox, turn, skill)


def _deliverable(session: Session, now: str) -> list[Run]:
    if session.exec(_ANY_DUE, params={"now": now}).first() is None:
        return []
    runs = list(session.exec(_LOST, params={"now": now}))
    in_flight = dict(session.exec(_COUNTS_IN_FLIGHT).all())
    workers = count_by_job(session, datetime.fromisoformat(now))
    for queue in QUEUES:
        if (room := IN_FLIGHT_PER_WORKER * max(workers[queue], 1) - in_flight.get(queue, 0)) > 0:
            runs += session.exec(_NEXT, params={"now": now, "queue": queue, "room": room})
    return runs


def _claim(run_id: str, transaction: Transaction) -> Run | None:
    run = transaction.session.get(Run, run_id)
    if run is None or run.state != "delivered":
        return None
    run.gathers, run.started_at = None, transaction.now
    run.state, run.lease, run.due_at = "running", run.lease + 1, stamp(transaction.moment + LEASE)
    return run


def _still_leased(run: Run, transaction: Transaction) -> Run | None:
    stored = transaction.session.get_one(Run, run.id)
    return stored if (stored.state, stored.lease) == ("running", run.lease) else None


@contextmanager
def _lease_kept(store: Store, run: Run) -> Iterator[None]:
    ended = Event()

    def extend(transaction: Transaction) -> None:
        if leased := _still_leased(run, transaction):
            leased.due_at = stamp(transaction.moment + LEASE)

    def keep() -> None:
        while not ended.wait(LEASE.total_seconds() / 3):
            with suppress(StoreUnavailable):
                store.write(extend)

    Thread(target=keep, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _finish(run: Run, turn: Turn, transaction: Transaction) -> None:
    if leased := _still_leased(run, transaction):
        leased.state, leased.due_at = "done" if turn.commit(transaction) else "waiting", ""
        leased.problem = turn.problem
        leased.record_trace(turn.trace, transaction.now)


def _fail(run: Run, steps: list[Step], problem: str, transaction: Transaction) -> None:
    if leased := _still_leased(run, transaction):
        leased.failures += 1
        leased.state = "waiting" if leased.failures < MAX_FAILURES else "parked"
        leased.due_at = stamp(transaction.moment + RETRY_AFTER)
        leased.problem = "\n".join(map(one_line, problem.splitlines()))
        leased.record_trace(steps, transaction.now)
