"""The typed JSON that passes over a run's one socket."""

from functools import cache
from inspect import isfunction
from typing import Any, get_type_hints

from msgspec import Raw, Struct

from connectors.contracts import Demographics, LabConnector, PharmacyConnector
from skills.contract import Chart

SERVICES: dict[str, type] = {"chart": Chart, "labs": LabConnector, "pharmacy": PharmacyConnector}
MAX_REQUEST_BYTES = 4 * 2**20


class Start(Struct):
    skills: tuple[str, ...]
    patient: Demographics


class Call(Struct, tag=True, forbid_unknown_fields=True):
    service: str
    method: str
    arguments: dict[str, Raw]


class Finished(Struct, tag=True):
    pass


class Crashed(Struct, tag=True):
    traceback: str


Request = Call | Finished | Crashed


@cache
def methods_of(service: str) -> dict[str, dict[str, Any]]:
    """The type hints of each method in a service's contract. Nothing outside it can be called."""
    members = vars(SERVICES[service]).items()
    return {name: get_type_hints(member) for name, member in members if isfunction(member) and name[0] != "_"}
