"""The record of runs: what each did and cost, and a second chance for one that was parked."""

from sqlmodel import col, select

from fhir_mapping.errors import NotFound
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.pages import chart_of
from gateway.store.store import Store
from gateway.store.tables import Record, Run
from gateway.store.transaction import Transaction

RUNS = "runs"


def list_runs(
    store: Store, principal: Principal, *, chart: str = "", state: str = "", before: str = "", limit: int = 50
) -> list[Run]:
    """Newest first. `before` is the id of the last run of the previous page."""
    query = select(Run).where(Run.id < one_line(before)) if before else select(Run)
    if chart:
        query = query.where(col(Run.record).in_(select(Record.id).where(Record.chart == chart)))
    if state:
        query = query.filter_by(state=one_line(state))
    with store.read(principal, RUNS, chart) as session:
        return list(session.exec(query.order_by(col(Run.id).desc()).limit(limit)))


def show_run(store: Store, principal: Principal, id: str) -> Run:
    with store.database.snapshot() as session:
        run = session.get(Run, one_line(id))
        chart = chart_of(session, run.record) if run else ""
    with store.read(principal, RUNS, chart, id):
        if run is None:
            raise NotFound(id, "there is no such run")
        return run


def retry_run(store: Store, principal: Principal, id: str) -> None:
    def work(transaction: Transaction) -> None:
        transaction.write(principal, "administer", RUNS, page=f"{one_line(id)} retried")
        run = transaction.session.get(Run, one_line(id))
        if run is None or run.state != "parked":
            raise NotFound(id, "no parked run has this id")
        run.state, run.failures, run.depth, run.due_at = "waiting", 0, 0, ""
        transaction.woke_agents = True

    store.write(work)
