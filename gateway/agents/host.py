"""Answers a sandbox's requests. Each is checked here against the role, and nothing in one is trusted."""

from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection
from time import perf_counter
from typing import Any

import msgspec

from connectors.contracts import Citation
from fhir_mapping.exact_json import decode
from fhir_mapping.wording import clip
from gateway.access.policy import Refused, authorise
from gateway.access.roles import Action
from gateway.agents.sandbox.launcher import RunFailed, Sandbox, SkillCrashed, Stopped
from gateway.agents.sandbox.layers.limits import Limits
from gateway.agents.sandbox.protocol import SERVICES, Attempt, Call, Crashed, Finished, Request, Start, methods_of
from gateway.agents.turn import Turn
from gateway.memory.documents import AUTHORED_DOCUMENTS
from gateway.store.tables.agents import Step
from skills.contract import Declaration

TRACEBACK_CHARACTERS = 4000


def run_skill(sandbox: Sandbox, turn: Turn, skill: str, arguments: Mapping[str, object] = {}) -> object:
    """Each skill gets a process of its own, so that it can be held to its own declaration. Returns its result."""
    host, began, outcome = _Host(turn, sandbox.declaration(skill), sandbox.limits), perf_counter(), "failed"
    try:
        result = host.run(sandbox, arguments)
        reason = result.get("reason") if isinstance(result, dict) and result.get("type") == "NotAssessable" else None
        outcome = f"not assessable: {clip(str(reason), 300)}" if reason else f"read {', '.join(host.read) or 'nothing'}"
        return result
    finally:
        turn.steps.append(Step("skill", skill, outcome, milliseconds_since(began)))


def milliseconds_since(began: float) -> int:
    return round((perf_counter() - began) * 1000)


class _Host:
    def __init__(self, turn: Turn, declaration: Declaration, limits: Limits) -> None:
        self._last_attempt = ""
        self.read: dict[str, None] = {}
        self._turn = turn
        self._declared = declaration
        self._limits = limits

    def run(self, sandbox: Sandbox, arguments: Mapping[str, object]) -> object:
        try:
            with sandbox.process(self._turn.principal.role) as process:
                return self._serve(process, arguments)
        except Stopped as stop:
            if self._last_attempt:
                raise SkillCrashed(self._declared.name, f"{stop.cause}\n{self._last_attempt}") from None
            raise Stopped(self._declared.name, stop.cause) from None
        except Refused as refusal:
            self._turn.store.record_refusal(refusal)
            raise

    def _serve(self, process: Connection, arguments: Mapping[str, object]) -> object:
        turn, name = self._turn, self._declared.name
        start = Start(name, dict(arguments), turn.agent, turn.patient, turn.now, turn.store.settings.tables)
        process.send_bytes(msgspec.json.encode(start))
        for _ in range(self._limits.requests):
            request = self._receive(process)
            self._last_attempt = request.traceback[-TRACEBACK_CHARACTERS:] if isinstance(request, Attempt) else ""
            if isinstance(request, Crashed):
                failure = RunFailed if request.has_bad_arguments else SkillCrashed
                raise failure(name, request.traceback[-TRACEBACK_CHARACTERS:])
            if isinstance(request, Finished):
                return decode(request.result)
            if isinstance(request, Call):
                process.send_bytes(msgspec.json.encode(self._answer(request)))
        raise RunFailed(name, f"it made more than {self._limits.requests} requests")

    def _receive(self, process: Connection) -> Request:
        try:
            return msgspec.json.decode(process.recv_bytes(self._limits.request_mib * 2**20), type=Request)
        except ConnectionError:
            raise
        except OSError, ValueError, RecursionError:
            cause = f"it sent a request that is malformed, or larger than {self._limits.request_mib} MiB"
            raise RunFailed(self._declared.name, cause) from None

    def _answer(self, call: Call) -> object:
        arguments = _typed_arguments(call)
        self._authorise(call, arguments)
        if not self._turn.shown.issuperset(_citations_in(list(arguments.values()))):
            raise RunFailed("a skill", "it cited something that this run has not read")
        answer = getattr(self._turn.supplies[SERVICES[call.service]], call.method)(**arguments)
        self._turn.shown.update(_citations_in(answer))
        return answer

    def _authorise(self, call: Call, arguments: dict[str, Any]) -> None:
        """Both the role and the skill's declaration must allow it."""
        action: Action
        if call.service != "chart":
            action, subject, declared = "call", call.service, self._declared.calls
        elif "writing" in arguments:
            action, subject, declared = "append", arguments["writing"].document, self._declared.writes
        else:
            implied = {"cause": self._turn.cause.document, "visits": "encounters", "guideline": "guidelines"}
            action, subject, declared = "read", implied.get(call.method) or arguments["document"], self._declared.reads
        if call.method == "cause" and subject not in AUTHORED_DOCUMENTS:
            return  # No page woke this run, so there is none to keep from it.
        authorise(self._turn.principal, action, self._turn.chart_id, subject)
        if subject not in declared:
            raise Refused(self._turn.principal, action, self._turn.chart_id, subject, "the skill has not declared this")
        if action != "append":
            self.read[subject] = None


def _typed_arguments(call: Call) -> dict[str, Any]:
    try:
        hints = methods_of(call.service)[call.method]
        if call.arguments.keys() != hints.keys() - {"return"}:
            raise KeyError
        return {name: msgspec.json.decode(value, type=hints[name]) for name, value in call.arguments.items()}
    except KeyError, ValueError:
        raise RunFailed("a skill", f"its call to {call.service}.{call.method[:50]} is not in the contract") from None


def _citations_in(value: object) -> Iterator[Citation]:
    if isinstance(value, Citation):
        yield value
    elif isinstance(value, msgspec.Struct):
        yield from _citations_in(msgspec.structs.astuple(value))
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _citations_in(member)
