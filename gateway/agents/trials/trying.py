"""Runs a role on copies of charts, and tells what it would write."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import delete, event
from sqlmodel import SQLModel, col, select

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import GATEWAY, Principal
from gateway.access.roles import Role, agent_role
from gateway.agents.host import run_skill
from gateway.agents.runs import work_off
from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.trials.copying import ChartCopy, copy_of
from gateway.agents.turn import Turn
from gateway.home import Home
from gateway.settings import Settings
from gateway.store.pages import writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, ChainHead, Run, table_of
from gateway.store.tables.agents import Step
from gateway.store.transaction import Transaction
from skills.contract import Writing


@dataclass(frozen=True)
class Plan:
    role: str
    as_of: datetime | None = None
    follow: bool = False
    """Whether the agents that its pages wake run too."""
    use_model: bool = True


@dataclass(frozen=True)
class Written:
    by: str
    page: Writing


@dataclass(frozen=True)
class Outcome:
    patient: str
    name: str
    pages: list[Written]
    trace: list[Step]
    problems: list[str]


def try_role(store: Store, sandbox: Sandbox, caller: Principal, plan: Plan, charts: Sequence[str]) -> Iterator[Outcome]:
    role = agent_role(store.roles, plan.role)
    if not (role.schedule or role.subscribes):
        raise ChartgateError(plan.role, "it has no schedule and no subscription", "try one skill with `skill run`")
    for skill in role.skills:
        sandbox.declaration(skill)
    acting = [each for each in store.roles.values() if each.subscribes] if plan.follow else []
    documents = {document for each in (role, *acting) for document in each.may.get("read", ())}
    with _scratch_store(store, plan) as scratch:
        for chart in charts:
            yield _try(scratch, sandbox, plan, role, copy_of(store, caller, chart, plan.as_of, documents))
            scratch.write(_empty)


@contextmanager
def _scratch_store(store: Store, plan: Plan) -> Iterator[Store]:
    """It is given no source, destination or recipient. It lies in the home, which only its owner can read."""
    real, now = store.settings, plan.as_of or store.clock()
    agents = real.agents.model_copy(update={"plugins": list(map(str, real.agents.role_files(store.home)))})
    settings = Settings.model_construct(
        time_zone=real.time_zone, tables=real.tables, agents=agents, model=real.model if plan.use_model else None
    )
    with (
        TemporaryDirectory(dir=store.home.folder("scratch")) as folder,
        Store(Home(Path(folder)), lambda: now, settings) as scratch,
    ):
        # Nothing here has to survive a power cut.
        event.listen(scratch.database.engine, "connect", lambda each, _: each.execute("PRAGMA synchronous=OFF"))
        yield scratch


def _try(scratch: Store, sandbox: Sandbox, plan: Plan, role: Role, copy: ChartCopy) -> Outcome:
    news = scratch.write(copy.write)
    asked = scratch.write(lambda transaction: transaction.note(GATEWAY, "run", copy.id, "skills", plan.role))
    trace: list[Step] = []
    problems = []
    for cause, skills in _routines(role, news, asked).items():
        try:
            turn = Turn(scratch, plan.role, copy.id, cause)
            for skill in skills:
                run_skill(sandbox, turn, skill)
            scratch.write(turn.commit)
            trace += turn.trace
        except ChartgateError as error:
            problems.append(str(error))
    runs = _woken_runs(scratch, sandbox, plan)
    trace += [step for run in runs for step in run.steps]
    problems += [f"{run.role}: {run.problem}" for run in runs if run.problem]
    return Outcome(copy.id, copy.name, _written(scratch, copy), trace, list(dict.fromkeys(problems)))


def _routines(role: Role, news: dict[str, tuple[str, str]], asked: str) -> dict[str, list[str]]:
    """By cause. A subscription runs for each of its documents that has news, or else with the schedule."""
    routines = defaultdict(list, {asked: list(role.scheduled)})
    for each in role.subscribes:
        found = (news[document] for document in sorted(each.documents) if document in news)
        for cause in [written for written, priority in found if priority in ("", *each.priorities)] or [asked]:
            routines[cause] += [skill for skill in each.skills if skill not in routines[cause]]
    return routines


def _woken_runs(scratch: Store, sandbox: Sandbox, plan: Plan) -> Sequence[Run]:
    if not plan.follow:
        scratch.write(lambda transaction: transaction.execute(delete(Run).where(col(Run.queue) != "model")))
    work_off(scratch, sandbox)
    with scratch.database.snapshot() as session:
        return session.exec(select(Run).order_by(Run.id)).all()


def _written(scratch: Store, copy: ChartCopy) -> list[Written]:
    copied = {(row["id"], row["number"]) for row in copy.pages}
    with scratch.database.snapshot() as session:
        pages = session.exec(select(AuthoredPage).filter_by(current=True).order_by(AuthoredPage.event)).all()
    return [Written(page.writer, writing_of(page)) for page in pages if (page.id, page.number) not in copied]


def _empty(transaction: Transaction) -> None:
    for table in set(SQLModel.metadata.sorted_tables) - {table_of(ChainHead)}:
        transaction.execute(delete(table))
