"""An emergency cannot vanish: what no agent has escalated in time, the gateway raises itself."""

from datetime import timedelta
from functools import partial

from sqlmodel import col, select

from fhir_mapping.placement import SERIES_DOCUMENTS, WEARABLES
from fhir_mapping.times import stamp
from gateway.access.policy import GATEWAY
from gateway.access.roles import ROLES
from gateway.logs import fault, log
from gateway.review.paging.sending import page_what_is_due
from gateway.store.database import StoreUnavailable
from gateway.store.processes import is_served
from gateway.store.store import Store
from gateway.store.tables import Run
from gateway.store.transaction import Transaction
lazy from gateway.agents.turn import Turn
lazy from skills.library import SKILLS

PATIENCE = timedelta(seconds=30)

_RAISING_ROLES = [name for name, role in ROLES.items() if role.queue == "emergency"]


def raise_overdue(store: Store, patience: timedelta = PATIENCE) -> None:
    """Only built-in roles and skills have the emergency queue, so this needs no sandbox and no worker."""
    unfinished = col(Run.state).in_(("waiting", "delivered", "running", "parked"))
    query = select(Run).where(unfinished, col(Run.role).in_(_RAISING_ROLES)).order_by(col(Run.rank), Run.id)
    # A run made before format 0002 names no document.
    query = query.where(col(Run.document).in_((*SERIES_DOCUMENTS, WEARABLES, "")))
    with store.database.snapshot() as session:
        overdue = session.exec(query.where(Run.created_at <= stamp(store.clock() - patience))).all()
    for run in overdue:
        try:
            if _stand_in(store, run) and patience:
                log.warning("raised without its agent", run=run.id)
        except StoreUnavailable:
            raise
        except Exception as error:  # noqa: BLE001
            # One chart that cannot be read must not keep the next patient's emergency waiting.
            log.error("not raised", run=run.id, fault=fault(error))


def raise_if_unattended(store: Store) -> None:
    """With no gateway serving, no agent is coming, and there is nothing to wait for."""
    if not is_served(store):
        raise_overdue(store, patience=timedelta(0))
        page_what_is_due(store)


def _stand_in(store: Store, run: Run) -> bool:
    if run.gathers:
        store.write(partial(_stop_gathering, run))
    turn = Turn(store, GATEWAY.role, run.record, run.cause)
    for skill in ROLES[run.role].routine(turn.cause.document, turn.cause.priority):
        SKILLS[skill].run(turn.supplies)
    return store.write(partial(_commit, run, turn))


def _stop_gathering(run: Run, transaction: Transaction) -> None:
    """Readings that come after this look need a run of their own."""
    transaction.session.get_one(Run, run.id).gathers = None


def _commit(run: Run, turn: Turn, transaction: Transaction) -> bool:
    stored = transaction.session.get_one(Run, run.id)
    if stored.state == "done" or not turn.commit(transaction):
        return False
    stored.state, stored.finished_at = "done", transaction.now
    return True
