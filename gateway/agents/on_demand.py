"""One skill on one chart, because a person or a program asks. It is confined like any other run."""

from collections.abc import Mapping
from dataclasses import dataclass

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import Principal, Refused, authorise
from gateway.agents.host import run_skill
from gateway.agents.sandbox.launcher import Sandbox
from gateway.agents.turn import Turn
from gateway.store.store import Store
from gateway.store.transaction import Transaction
from skills.contract import Writing

CONFLICTS_BORNE = 5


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

    def begin(transaction: Transaction) -> str:
        authorise(caller, "read", chart, "")
        if skill not in store.roles[role].skills:
            raise Refused(caller, "call", chart, skill, f"the role {role} does not have this skill")
        return transaction.note(caller, "run", chart, "skills", f"{skill} as {role}")

    if role not in store.roles:
        raise ChartgateError(role, "there is no such role")
    cause = store.write(begin)
    for _ in range(CONFLICTS_BORNE):
        turn = Turn(store, role, chart, cause)
        result = run_skill(sandbox, turn, skill, arguments)
        if not (write and turn.writings) or store.write(turn.commit):
            return SkillOutcome(result, turn.writings, write)
    raise ChartgateError(skill, "the chart kept changing under it", "run it again")
