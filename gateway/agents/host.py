"""Answers a sandbox's requests. Each is checked here against the role, and nothing in one is trusted."""

from collections.abc import Iterator
from multiprocessing.connection import Connection

import msgspec

from connectors.contracts import Citation
from gateway.access.policy import authorise
from gateway.agents.sandbox.launcher import RunFailed
from gateway.agents.sandbox.protocol import MAX_REQUEST_BYTES, SERVICES, Call, Crashed, Request, Start, methods_of
from gateway.agents.turn import Turn

MAX_REQUESTS = 500


class Host:
    def __init__(self, turn: Turn, sandbox: Connection) -> None:
        self._turn = turn
        self._sandbox = sandbox
        self._shown: set[Citation] = set()

    def serve(self, skills: tuple[str, ...]) -> None:
        """Returns only if the skills finish."""
        self._sandbox.send_bytes(msgspec.json.encode(Start(skills, self._turn.patient)))
        for _ in range(MAX_REQUESTS):
            request = self._receive()
            if isinstance(request, Crashed):
                raise RunFailed("a skill", request.traceback[-4000:])
            if not isinstance(request, Call):
                return
            self._sandbox.send_bytes(msgspec.json.encode(self._answer(request)))
        raise RunFailed("the sandbox", f"it made more than {MAX_REQUESTS} requests")

    def _receive(self) -> Request:
        try:
            return msgspec.json.decode(self._sandbox.recv_bytes(MAX_REQUEST_BYTES), type=Request)
        except ConnectionError:
            raise
        except (OSError, ValueError, RecursionError):
            raise RunFailed("the sandbox", "it sent a request that is malformed or too large") from None

    def _answer(self, call: Call) -> object:
        if call.service != "chart":
            authorise(self._turn.principal, "call", self._turn.chart_id, call.service)
        arguments = _typed_arguments(call)
        if not self._shown.issuperset(_citations_in(list(arguments.values()))):
            raise RunFailed("a skill", "it cited something that this run has not read")
        answer = getattr(self._turn.supplies[SERVICES[call.service]], call.method)(**arguments)
        self._shown.update(_citations_in(answer))
        return answer


def _typed_arguments(call: Call) -> dict[str, object]:
    try:
        hints = methods_of(call.service)[call.method]
        if call.arguments.keys() != hints.keys() - {"return"}:
            raise KeyError
        return {name: msgspec.json.decode(value, type=hints[name]) for name, value in call.arguments.items()}
    except (KeyError, ValueError):
        raise RunFailed("a skill", f"its call to {call.service}.{call.method[:50]} is not in the contract") from None


def _citations_in(value: object) -> Iterator[Citation]:
    if isinstance(value, Citation):
        yield value
    elif isinstance(value, msgspec.Struct):
        yield from _citations_in(msgspec.structs.astuple(value))
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _citations_in(member)
