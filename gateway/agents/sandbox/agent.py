"""What runs inside the sandbox: one skill, with stand-ins that pass each connector call to the worker."""

from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from traceback import walk_tb
from types import SimpleNamespace
from typing import Any

from msgspec import Raw
from msgspec.json import decode, encode

from connectors.contracts import Demographics
from fhir_mapping import exact_json
from gateway.agents.sandbox.protocol import SERVICES, Call, Crashed, Finished, Start, methods_of
from skills.contract import BadArguments, Now, Skill
from skills.tables import Tables


def run_agent(worker: Connection, skills: Mapping[str, Skill]) -> None:
    start = decode(worker.recv_bytes(), type=Start)
    supplies: dict[Any, object] = {contract: _stand_in(worker, name) for name, contract in SERVICES.items()}
    supplies |= {Demographics: start.patient, Now: start.now, Tables: Tables(start.table_overrides)}
    ending: Finished | Crashed
    try:
        ending = Finished(Raw(exact_json.encode(skills[start.skill].run(supplies, start.arguments))))
    except BadArguments as error:
        ending = Crashed(str(error), has_bad_arguments=True)
    except Exception as error:  # noqa: BLE001
        ending = Crashed(_traceback(error))
    worker.send_bytes(encode(ending))


def _stand_in(worker: Connection, service: str) -> SimpleNamespace:
    def remote(method: str, hints: dict[str, Any]) -> Callable[..., Any]:
        def call(*positional: Any, **named: Any) -> Any:
            arguments = dict(zip(hints, positional, strict=False)) | named
            worker.send_bytes(encode(Call(service, method, {k: Raw(encode(v)) for k, v in arguments.items()})))
            return decode(worker.recv_bytes(), type=hints["return"])

        return call

    return SimpleNamespace(**{method: remote(method, hints) for method, hints in methods_of(service).items()})


def _traceback(error: Exception) -> str:
    """The standard library's formatting opens source files, which would end the process."""
    frames = walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}" for frame, line in frames]
    return "\n".join([*places, f"{type(error).__name__}: {error}"])
