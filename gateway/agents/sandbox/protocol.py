"""The typed JSON that passes over a run's one socket."""

from datetime import datetime
from functools import cache
from inspect import isfunction
from typing import Any, Literal, get_args, get_type_hints

from msgspec import Raw, Struct

from connectors.contracts import Demographics
from gateway.agents.sandbox.layers.limits import Limits
from skills.contract import CONNECTORS, Agent, Chart, Declaration

SERVICES: dict[str, type] = {"chart": Chart, **CONNECTORS}

Layer = Literal["seccomp", "landlock", "namespaces", "user id", "privileges", "limits"]
LAYERS: tuple[Layer, ...] = get_args(Layer)

# The endings of a run that have no signal of their own.
OUT_OF_MEMORY, OUT_OF_TIME = 101, 102


class Plan(Struct):
    """All that the template is told."""

    plugins: list[str]
    limits: Limits
    layers: list[Layer]


class Ready(Struct):
    """The template's first and only speech."""

    layers: list[Layer] = []
    unavailable: dict[Layer, str] = {}
    skills: list[Declaration] = []
    problem: str = ""


class Start(Struct):
    skill: str
    arguments: dict[str, Any]
    agent: Agent
    patient: Demographics
    now: datetime
    table_overrides: dict[str, dict[str, Any]]


class Call(Struct, tag=True, forbid_unknown_fields=True):
    service: str
    method: str
    arguments: dict[str, Raw]


class Finished(Struct, tag=True):
    result: Raw


class Crashed(Struct, tag=True):
    traceback: str
    has_bad_arguments: bool = False


class Attempt(Struct, tag=True):
    """Sent just before an act that the kernel will end the run for, since the kernel does not say where it was."""

    traceback: str


Request = Call | Finished | Crashed | Attempt


@cache
def methods_of(service: str) -> dict[str, dict[str, Any]]:
    """The type hints of each method in a service's contract. Nothing outside it can be called."""
    members = vars(SERVICES[service]).items()
    return {name: get_type_hints(member) for name, member in members if isfunction(member) and name[0] != "_"}
