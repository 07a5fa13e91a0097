"""The typed JSON that passes over a run's one socket."""

from datetime import datetime
from functools import cache
from inspect import isfunction
from typing import Any, get_type_hints

from msgspec import Raw, Struct

from connectors.contracts import Demographics
from skills.contract import CONNECTORS, Chart, Declaration

SERVICES: dict[str, type] = {"chart": Chart, **CONNECTORS}
MAX_REQUEST_BYTES = 4 * 2**20


class Ready(Struct):
    """The template's first and only speech."""

    confines: bool = False
    skills: list[Declaration] = []
    problem: str = ""


class Start(Struct):
    skill: str
    arguments: dict[str, Any]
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


Request = Call | Finished | Crashed


@cache
def methods_of(service: str) -> dict[str, dict[str, Any]]:
    """The type hints of each method in a service's contract. Nothing outside it can be called."""
    members = vars(SERVICES[service]).items()
    return {name: get_type_hints(member) for name, member in members if isfunction(member) and name[0] != "_"}
