"""Roles, of people and of agents."""

from functools import cache
from importlib.resources import files
from typing import Literal, get_args

import msgspec

from skills.contract import Priority

Action = Literal[
    "read", "receive", "load", "link", "append", "call", "approve", "reject", "resolve", "reopen", "file", "administer"
]
"""A source's data is received on a live feed or loaded in bulk. Pages that someone authors are appended."""

Queue = Literal["emergency", "general"]
QUEUES: tuple[Queue, ...] = get_args(Queue)

_AGENT_ACTIONS = {"read", "append", "call"}


class Role(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    may: dict[Action, frozenset[str]]
    skills: tuple[str, ...] = ()
    subscribes: dict[str, frozenset[Priority]] = {}
    queue: Queue = "general"

    def __post_init__(self) -> None:
        if self.skills and not self.may.keys() <= _AGENT_ACTIONS:
            raise ValueError("an agent may only read, append and call connectors")


ROLES = msgspec.toml.decode((files("gateway.access") / "roles.toml").read_bytes(), type=dict[str, Role])


@cache
def subscribers(document: str, priority: str) -> tuple[str, ...]:
    return tuple(name for name, role in ROLES.items() if priority in role.subscribes.get(document, ()))
