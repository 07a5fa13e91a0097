"""An emergency cannot vanish: what no agent has escalated in time, the gateway raises itself."""

from datetime import timedelta
from functools import partial

from sqlmodel import col, select

from fhir_mapping.times import stamp
from gateway.access.policy import GATEWAY
from gateway.access.roles import ROLES
from gateway.agents.turn import Turn
from gateway.logs import log
from gateway.store.store import Store
from gateway.store.tables import Run
from gateway.store.transaction import Transaction
from skills.library import SKILLS

PATIENCE = timedelta(seconds=30)


def raise_overdue(store: Store, patience: timedelta = PATIENCE) -> None:
    """Only built-in roles and skills have the emergency queue, so this needs no sandbox and no worker."""
    unfinished = col(Run.state).in_(("waiting", "delivered", "running", "parked"))
    query = select(Run).where(unfinished, Run.queue == "emergency")
    with store.database.snapshot() as session:
        overdue = session.exec(query.where(Run.created_at <= stamp(store.clock() - patience)).order_by(Run.id)).all()
    for run in overdue:
        turn = Turn(store, GATEWAY.role, run.record, run.cause)
        for skill in ROLES[run.role].routine(turn.cause.document, turn.cause.priority):
            SKILLS[skill].run(turn.supplies)
        if store.write(partial(_commit, run, turn)) and patience:
            log.warning("raised without its agent", run=run.id)


def raise_if_unattended(store: Store) -> None:
    """With no gateway serving, no agent is coming, and there is nothing to wait for."""
    if not store.home.is_served():
        raise_overdue(store, patience=timedelta(0))


def _commit(run: Run, turn: Turn, transaction: Transaction) -> bool:
    stored = transaction.session.get_one(Run, run.id)
    if stored.state == "done" or not turn.commit(transaction):
        return False
    # Left to run later, the agent would raise again an alert that a clinician has since resolved.
    stored.state = "done"
    return True
