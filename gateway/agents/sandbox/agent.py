"""What runs inside the sandbox: one skill, with stand-ins that pass each connector call to the worker."""

import sys
from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile
from multiprocessing.connection import Connection
from traceback import walk_stack, walk_tb
from types import FrameType, SimpleNamespace
from typing import Any

from msgspec import Raw
from msgspec.json import decode, encode

from connectors.contracts import Demographics
from fhir_mapping import exact_json
from gateway.agents.sandbox.protocol import SERVICES, Attempt, Call, Crashed, Finished, Start, methods_of
from skills.contract import Agent, BadArguments, Now, Skill
from skills.tables import Tables

# Python's audit events, with `{0}` for the event's first argument.
_FORBIDDEN_ACTS = {
    "import": "import {0}; only what a skill's module imports at its top, without `lazy`, is loaded",
    **dict.fromkeys(("open", "os.listdir", "os.scandir", "os.mkdir", "os.remove"), "use the file {0}"),
    **dict.fromkeys(("socket.__new__", "socket.getaddrinfo", "socket.gethostbyname"), "use the network"),
    **dict.fromkeys(("os.exec", "os.system", "os.posix_spawn", "subprocess.Popen"), "run {0}"),
    "os.fork": "start a process",
}


def run_agent(worker: Connection, skills: Mapping[str, Skill]) -> None:
    start = decode(worker.recv_bytes(), type=Start)
    supplies: dict[Any, object] = {contract: _stand_in(worker, name) for name, contract in SERVICES.items()}
    supplies |= {Agent: start.agent, Demographics: start.patient, Now: start.now, Tables: Tables(start.table_overrides)}
    ending: Finished | Crashed
    try:
        ending = Finished(Raw(exact_json.encode(skills[start.skill].run(supplies, start.arguments))))
    except BadArguments as error:
        ending = Crashed(str(error), has_bad_arguments=True)
    except MemoryError:
        raise  # There may be none left to describe it with.
    except Exception as error:  # noqa: BLE001
        ending = Crashed(_traceback(walk_tb(error.__traceback__), f"{type(error).__name__}: {error}"))
    worker.send_bytes(encode(ending))


def report_attempts(worker: Connection) -> None:
    """A courtesy to a skill's author. It prevents nothing, and nothing relies on it."""

    def report(event: str, arguments: tuple[Any, ...]) -> None:
        if act := _FORBIDDEN_ACTS.get(event):
            frames = takewhile(lambda place: place[0].f_code is not Skill.run.__code__, walk_stack(sys._getframe(1)))
            traceback = _traceback(reversed(list(frames)), f"It tried to {act.format(*arguments)}")
            worker.send_bytes(encode(Attempt(traceback)))

    sys.addaudithook(report)


def _stand_in(worker: Connection, service: str) -> SimpleNamespace:
    def remote(method: str, hints: dict[str, Any]) -> Callable[..., Any]:
        def call(*positional: Any, **named: Any) -> Any:
            arguments = dict(zip(hints, positional, strict=False)) | named
            worker.send_bytes(encode(Call(service, method, {k: Raw(encode(v)) for k, v in arguments.items()})))
            return decode(worker.recv_bytes(), type=hints["return"])

        return call

    return SimpleNamespace(**{method: remote(method, hints) for method, hints in methods_of(service).items()})


def _traceback(frames: Iterable[tuple[FrameType, int]], last_line: str) -> str:
    """The standard library's formatting opens source files, which would end the process."""
    places = (f"{frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}" for frame, line in frames)
    return "\n".join([*(place for place in places if not place.startswith("<frozen importlib")), last_line])
