"""A goal that no workflow covers, which a model pursues with one role's skills on one chart."""

from dataclasses import dataclass
from functools import partial

from connectors.contracts import Line, heading, paragraph
from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from fhir_mapping.wording import clip, one_line
from gateway.access.policy import Principal
from gateway.agents.on_demand import begin, commit_or_redo
from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.tasks.loop import Loop, run_for_model
from gateway.agents.turn import Turn
from gateway.store.store import Store
from gateway.store.tables import Run, new_id
from gateway.store.tables.agents import Step
from gateway.store.transaction import Transaction
from skills.contract import PRIORITIES, Writing

TASKS = "tasks"
GOAL_CHARACTERS = 2_000


@dataclass(frozen=True)
class TaskOutcome:
    run: str
    answer: str
    """Empty if the task did not finish. It has then written nothing."""
    evidence: list[str]
    writings: list[Writing]
    trace: list[Step]
    tokens: int
    problem: str


def carry_out_task(store: Store, sandbox: Sandbox, caller: Principal, role: str, chart: str, goal: str) -> TaskOutcome:
    if not store.settings.model:
        raise ChartgateError("the task", "it needs a model", "set model.url and model.name, or use `chartgate ask`")
    if not 0 < len(goal := one_line(goal)) <= GOAL_CHARACTERS:
        raise ChartgateError("the goal", f"it must have from 1 to {GOAL_CHARACTERS:,} characters")
    started_at, cause = stamp(store.clock()), begin(store, caller, role, chart, "task")
    run = Run(
        id=new_id(),
        role=role,
        record=chart,
        cause=cause,
        queue="model",
        rank=PRIORITIES.index("routine"),
        created_at=started_at,
    )
    run.state, run.document, run.started_at = "done", TASKS, started_at
    turn = Turn(store, role, chart, cause)
    loop, answer, writings = Loop(sandbox, turn, store.settings.model, store.roles[role].skills), Line(""), []
    try:
        answer = loop.pursue(goal)
        pages = [_answer_page(caller, goal, answer)] if turn.principal.may("append", TASKS) else []
        turn.writings += pages
        last = commit_or_redo(turn, partial(_replay, sandbox, loop, pages))
        turn.written, writings = last.written, last.writings
    except ChartgateError as error:
        answer, run.problem = Line(""), str(error)
    store.write(partial(_record, run, turn.trace))
    evidence = [cite.reference for cite in answer.cites]
    return TaskOutcome(
        run.id, answer.text, evidence, writings, turn.trace, sum(s.tokens for s in turn.trace), run.problem
    )


def _answer_page(caller: Principal, goal: str, answer: Line) -> Writing:
    lines = (paragraph(f"{caller.name} asked: {goal}"), heading("Answer, worded by a model"), answer)
    return Writing(TASKS, f"Task: {clip(goal, 100)}", lines)


def _replay(sandbox: Sandbox, loop: Loop, pages: list[Writing], turn: Turn) -> None:
    """The chart has changed during the task. Its skills write again, without the model's being asked again."""
    for skill, arguments in loop.writing_calls:
        run_for_model(sandbox, turn, skill, arguments)
    turn.writings += pages


def _record(run: Run, trace: list[Step], transaction: Transaction) -> None:
    stored = transaction.session.merge(run)
    stored.record_trace(trace, transaction.now)
