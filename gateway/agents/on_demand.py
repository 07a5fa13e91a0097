"""One skill on one chart, because a person or a program asks. It is confined like any other run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tenacity import RetryError, Retrying, TryAgain, retry_never, stop_after_delay, wait_random_exponential

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, Refused, authorise
from gateway.access.roles import agent_role
from gateway.agents.host import run_skill
from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.turn import Turn
from gateway.store.store import Store
from gateway.store.transaction import Transaction
from skills.contract import Writing

_UNTIL_COMMITTED = Retrying(
    retry=retry_never, wait=wait_random_exponential(multiplier=0.1, max=8), stop=stop_after_delay(120)
)


@dataclass(frozen=True)
class SkillOutcome:
    result: object
    writings: list[Writing]
    is_written: bool


def role_with(store: Store, skill: str) -> str:
    if role := next((name for name, role in store.roles.items() if skill in role.skills), None):
        return role
    raise ChartgateError(skill, "no role has a skill of this name", "`chartgate skill list` gives the skills")


def run_on_demand(
    store: Store,
    sandbox: Sandbox,
    caller: Principal,
    role: str,
    chart: str,
    skill: str,
    arguments: Mapping[str, object],
    write: bool,
) -> SkillOutcome:
    """Unless `write` is set, what the skill would write is only returned."""
    results = []

    def act(turn: Turn) -> None:
        results.append(run_skill(sandbox, turn, skill, arguments))

    act(turn := Turn(store, role, chart, begin(store, caller, role, chart, skill, is_skill=True)))
    if write:
        turn = commit_or_redo(turn, act)
    return SkillOutcome(results[-1], turn.writings, write)


def begin(store: Store, caller: Principal, role: str, chart: str, what: str, is_skill: bool = False) -> str:
    """Record who asked, and give that event as the cause of all that follows."""
    skills = agent_role(store.roles, role).skills

    def work(transaction: Transaction) -> str:
        authorise(caller, "read", chart, "")
        if is_skill and what not in skills:
            raise Refused(caller, "call", chart, what, f"the role {role} does not have this skill")
        return transaction.note(caller, "run", chart, "skills", f"{what} as {role}")

    return store.write(work)


def commit_or_redo(turn: Turn, act: Callable[[Turn], None]) -> Turn:
    """Commit the turn. If another writer came first, `act` is done afresh on a new one. Gives the turn that stood."""
    try:
        for attempt in _UNTIL_COMMITTED.copy():
            with attempt:
                if attempt.retry_state.attempt_number > 1:
                    act(turn := Turn(turn.store, turn.principal.role, turn.record, turn.cause.id))
                if turn.writings and not turn.store.write(turn.commit):
                    raise TryAgain
    except RetryError:
        raise ChartgateError(turn.chart_id, "the chart kept changing, so nothing was written", "try again") from None
    return turn
