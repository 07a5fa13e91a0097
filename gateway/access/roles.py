"""Roles, of people and of agents."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Literal, get_args

import msgspec

from fhir_mapping.errors import ChartgateError
from skills.contract import Priority

Action = Literal[
    "read", "receive", "load", "link", "append", "call", "approve", "reject", "resolve", "reopen", "file", "administer"
]
"""A source's data is received on a live feed or loaded in bulk. Pages that someone authors are appended."""

Queue = Literal["emergency", "general"]
QUEUES: tuple[Queue, ...] = get_args(Queue)

_AGENT_ACTIONS = {"read", "append", "call"}


class Subscription(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A write to one of these documents, at one of these priorities, wakes the role to run these skills."""

    documents: frozenset[str]
    priorities: frozenset[Priority]
    skills: tuple[str, ...]


class Role(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    may: dict[Action, frozenset[str]]
    skills: tuple[str, ...] = ()
    subscribes: tuple[Subscription, ...] = ()
    queue: Queue = "general"
    """For its emergency and urgent runs. Routine ones always take the general queue."""

    def __post_init__(self) -> None:
        if self.skills and not self.is_agent:
            raise ValueError("an agent may only read, append and call connectors")
        if unlisted := {name for each in self.subscribes for name in each.skills} - set(self.skills):
            raise ValueError(f"it subscribes with skills that it does not list: {', '.join(sorted(unlisted))}")

    @property
    def is_agent(self) -> bool:
        return self.may.keys() <= _AGENT_ACTIONS

    def routine(self, document: str, priority: str) -> list[str]:
        woken = (each for each in self.subscribes if document in each.documents and priority in each.priorities)
        return list(dict.fromkeys(name for each in woken for name in each.skills))


def _built_in(name: str) -> dict[str, Role]:
    return msgspec.toml.decode((files("gateway.access") / name).read_bytes(), type=dict[str, Role])


ROLES = _built_in("people.toml") | _built_in("agents.toml")


def with_site_roles(role_files: Iterable[Path]) -> dict[str, Role]:
    """A site adds agents of its own. It cannot redefine a built-in role, or take the emergency queue."""
    roles = dict(ROLES)
    for file in role_files:
        try:
            added = msgspec.toml.decode(file.read_text("utf-8-sig"), type=dict[str, Role])
        except (OSError, ValueError) as error:
            raise ChartgateError(str(file), str(error)) from None
        for name, role in added.items():
            if name in roles or not role.is_agent or role.queue != "general":
                raise ChartgateError(f"{file}, {name}", "a site's role must be a new agent, on the general queue")
        roles |= added
    return roles
