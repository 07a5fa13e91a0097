"""Answers a sandbox's requests. Each is checked here against the role, and nothing in one is trusted."""

from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any

import msgspec

from connectors.contracts import Citation
from fhir_mapping.exact_json import decode
from gateway.access.policy import Refused, authorise
from gateway.access.roles import Action
from gateway.agents.sandbox.launcher import RunFailed, Sandbox, SkillCrashed
from gateway.agents.sandbox.protocol import MAX_REQUEST_BYTES, SERVICES, Call, Crashed, Request, Start, methods_of
from gateway.agents.turn import Turn
from gateway.memory.documents import AUTHORED_DOCUMENTS
from skills.contract import Declaration

MAX_REQUESTS = 500


def run_skill(sandbox: Sandbox, turn: Turn, skill: str, arguments: Mapping[str, object] = {}) -> object:
    """Each skill gets a process of its own, so that it can be held to its own declaration. Returns its result."""
    declaration = sandbox.declaration(skill)
    try:
        with sandbox.process(turn.principal.role) as process:
            return _Host(turn, declaration, process).serve(arguments)
    except Refused as refusal:
        turn.store.record_refusal(refusal)
        raise


class _Host:
    def __init__(self, turn: Turn, declaration: Declaration, sandbox: Connection) -> None:
        self._turn = turn
        self._declared = declaration
        self._sandbox = sandbox
        self._shown: set[Citation] = set()

    def serve(self, arguments: Mapping[str, object]) -> object:
        turn, name = self._turn, self._declared.name
        start = Start(name, dict(arguments), turn.patient, turn.now, turn.store.settings.tables)
        self._sandbox.send_bytes(msgspec.json.encode(start))
        for _ in range(MAX_REQUESTS):
            request = self._receive()
            if isinstance(request, Crashed):
                raise (RunFailed if request.has_bad_arguments else SkillCrashed)(name, request.traceback[-4000:])
            if not isinstance(request, Call):
                return decode(request.result)
            self._sandbox.send_bytes(msgspec.json.encode(self._answer(request)))
        raise RunFailed(name, f"it made more than {MAX_REQUESTS} requests")

    def _receive(self) -> Request:
        try:
            return msgspec.json.decode(self._sandbox.recv_bytes(MAX_REQUEST_BYTES), type=Request)
        except ConnectionError:
            raise
        except (OSError, ValueError, RecursionError):
            raise RunFailed("the sandbox", "it sent a request that is malformed or too large") from None

    def _answer(self, call: Call) -> object:
        arguments = _typed_arguments(call)
        self._authorise(call, arguments)
        if not self._shown.issuperset(_citations_in(list(arguments.values()))):
            raise RunFailed("a skill", "it cited something that this run has not read")
        answer = getattr(self._turn.supplies[SERVICES[call.service]], call.method)(**arguments)
        self._shown.update(_citations_in(answer))
        return answer

    def _authorise(self, call: Call, arguments: dict[str, Any]) -> None:
        """Both the role and the skill's declaration must allow it."""
        action: Action
        if call.service != "chart":
            action, subject, declared = "call", call.service, self._declared.calls
        elif "writing" in arguments:
            action, subject, declared = "append", arguments["writing"].document, self._declared.writes
        else:
            action, subject, declared = (
                "read",
                arguments.get("document", self._turn.cause.document),
                self._declared.reads,
            )
        if call.method == "cause" and subject not in AUTHORED_DOCUMENTS:
            return  # No page woke this run, so there is none to keep from it.
        authorise(self._turn.principal, action, self._turn.chart_id, subject)
        if subject not in declared:
            raise Refused(self._turn.principal, action, self._turn.chart_id, subject, "the skill has not declared this")


def _typed_arguments(call: Call) -> dict[str, Any]:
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
