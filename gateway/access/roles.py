"""Roles, of people and of agents."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from fhir_mapping.errors import ChartgateError
from skills.contract import Priority

Action = Literal[
    "read", "receive", "load", "link", "append", "call", "approve", "reject", "resolve", "reopen", "file", "administer"
]
"""A source's data is received on a live feed or loaded in bulk. Pages that someone authors are appended."""

Queue = Literal["emergency", "general", "model"]
"""Each has its own worker, so that routine work holds up no emergency, and a slow model holds up nothing."""
QUEUES: tuple[Queue, ...] = get_args(Queue)

SCHEDULES = "schedules"

_AGENT_ACTIONS = {"read", "append", "call"}


class Subscription(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A write to one of these documents, at one of these priorities, wakes the role to run these skills."""

    documents: frozenset[str]
    priorities: frozenset[Priority]
    skills: tuple[str, ...]
    while_open: str = ""
    """Only for a chart that has an open page in this document."""


class Schedule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Skills that are run again and again for each enrolled patient."""

    every_hours: Annotated[float, msgspec.Meta(ge=1, le=24 * 366)]
    skills: tuple[str, ...]


class Budget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a model may spend on one task."""

    steps: Annotated[int, msgspec.Meta(ge=1, le=100)] = 12
    tokens: Annotated[int, msgspec.Meta(ge=1)] = 60_000


class Role(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    may: dict[Action, frozenset[str]]
    skills: tuple[str, ...] = ()
    subscribes: tuple[Subscription, ...] = ()
    schedule: Schedule | None = None
    specialty: str = ""
    """An entry of the table `specialties`, for the skills that several roles share."""
    words_notes: bool = False
    """Whether a model, if there is one, adds a summary to the notes that it drafts."""
    budget: Budget = Budget()
    queue: Queue = "general"
    """For its emergency and urgent runs. Routine ones always take the general queue."""

    def __post_init__(self) -> None:
        if self.skills and not self.is_agent:
            raise ValueError("an agent may only read, append and call connectors")
        if unlisted := {*self.scheduled, *(name for each in self.subscribes for name in each.skills)} - {*self.skills}:
            raise ValueError(f"it subscribes with skills that it does not list: {', '.join(sorted(unlisted))}")

    @property
    def is_agent(self) -> bool:
        return self.may.keys() <= _AGENT_ACTIONS

    @property
    def scheduled(self) -> tuple[str, ...]:
        return self.schedule.skills if self.schedule else ()

    def woken_by(self, document: str, priority: str) -> list[Subscription]:
        return [each for each in self.subscribes if document in each.documents and priority in each.priorities]

    def routine(self, document: str, priority: str) -> list[str]:
        return list(dict.fromkeys(name for each in self.woken_by(document, priority) for name in each.skills))


def _read(text: str, known: Mapping[str, Role] = {}) -> dict[str, Role]:
    """`like` names a role from which one takes all that it does not give itself."""
    roles: dict[str, Role] = {}
    for name, fields in msgspec.toml.decode(text, type=dict[str, dict[str, Any]]).items():
        like = str(fields.pop("like", ""))
        if not (model := roles.get(like) or known.get(like)) and like:
            raise ValueError(f"{name}: it is like {like}, and there is no such role")
        try:
            roles[name] = msgspec.convert((msgspec.to_builtins(model) if model else {}) | fields, Role)
        except msgspec.ValidationError as error:
            raise ValueError(f"{name}: {error}") from None
    return roles


def _built_in(name: str) -> dict[str, Role]:
    return _read((files("gateway.access") / name).read_text("utf-8"))


ROLES = _built_in("people.toml") | _built_in("agents.toml")


def agent_role(roles: Mapping[str, Role], name: str) -> Role:
    agents = {name: role for name, role in roles.items() if role.skills}
    if name not in agents:
        raise ChartgateError(name, "no agent has this role", f"give one of {', '.join(agents)}")
    return agents[name]


def with_site_roles(role_files: Iterable[Path]) -> dict[str, Role]:
    """A site adds agents of its own. It cannot redefine a built-in role, or take the emergency queue."""
    roles = dict(ROLES)
    for file in role_files:
        try:
            added = _read(file.read_text("utf-8-sig"), roles)
        except (OSError, ValueError) as error:
            raise ChartgateError(str(file), str(error)) from None
        for name, role in added.items():
            if name in roles or not role.is_agent or role.queue != "general":
                raise ChartgateError(f"{file}, {name}", "a site's role must be a new agent, on the general queue")
        roles |= added
    return roles
