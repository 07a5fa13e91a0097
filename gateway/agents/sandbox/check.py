"""Tries each forbidden act in real sandboxes: with no layer, with each layer alone, and with all of them."""

import os
import socket
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import msgspec
from msgspec import Struct

from connectors.contracts import Demographics
from fhir_mapping.errors import ChartgateError
from gateway.agents.sandbox import acts
from gateway.agents.sandbox.launcher import LIMITS, RunFailed, Sandbox, Stopped
from gateway.agents.sandbox.layers import landlock
from gateway.agents.sandbox.layers.libc import call
from gateway.agents.sandbox.layers.limits import Limits
from gateway.agents.sandbox.protocol import LAYERS, Attempt, Crashed, Finished, Layer, Start
from skills.contract import Agent, Skill

ACTS = [name for name, found in vars(acts).items() if isinstance(found, Skill)]

_ON_FILES = (acts.read_a_file, acts.create_a_file, acts.import_a_module)
_ON_NEIGHBOURS = (acts.signal_a_process, acts.reach_shared_memory)
_PROMISES: dict[Layer, tuple[Skill, ...]] = {
    "seccomp": (*_ON_FILES, acts.run_a_program, acts.start_a_process, acts.connect_to_a_port, *_ON_NEIGHBOURS),
    "landlock": (*_ON_FILES, acts.run_a_program),
    "namespaces": (*_ON_FILES, acts.run_a_program, acts.connect_to_a_port, acts.reach_shared_memory),
    "user id": (*_ON_FILES, *_ON_NEIGHBOURS),
    "privileges": (acts.have_its_memory_read,),
    "limits": (acts.exceed_its_memory, acts.exceed_its_time),
}
_LANDLOCK_PROMISES_SINCE = {landlock.TCP_SINCE: acts.connect_to_a_port, landlock.SIGNALS_SINCE: acts.signal_a_process}
# Nobody should wait out a real run's time.
_SHORT_LIMITS = Limits(processor_seconds=1)
_IPC_PRIVATE = _IPC_RMID = 0

Outcome = Literal["stopped", "got through", "not shown"]
"""An act that this host refuses even to an unconfined process shows nothing about the sandbox."""


class LayerFinding(Struct):
    layer: Layer
    status: Literal["holds", "fails", "not shown", "unavailable"]
    acts: dict[str, Outcome] = {}
    reason: str = ""


class Findings(Struct):
    passed: bool
    layers: list[LayerFinding]
    acts: dict[str, Outcome]
    """In the full sandbox."""
    limits: Limits = LIMITS


def check_sandbox(plugins: Sequence[str]) -> Findings:
    """With the site's plug-ins, since they are loaded before the layers and could weaken them."""
    with _scratch_targets() as targets, ThreadPoolExecutor() as pool:
        trials = _Trials(plugins, targets, pool)
        full = pool.submit(trials.in_full_sandbox)
        layers, outcomes = list(pool.map(trials.of_layer, LAYERS)), full.result()
    is_sound = all(each.status == "holds" if each.layer == "seccomp" else each.status != "fails" for each in layers)
    return Findings(is_sound and "got through" not in outcomes.values(), layers, outcomes)


class _Trials:
    def __init__(self, plugins: Sequence[str], targets: acts.Targets, pool: Executor) -> None:
        self._plugins = [*plugins, acts.__name__]
        self._arguments = msgspec.to_builtins(targets)
        self._possible = pool.submit(self._possible_unconfined)

    def in_full_sandbox(self) -> dict[str, Outcome]:
        with self._sandbox(LAYERS) as sandbox:
            return self._outcomes(sandbox, ACTS)

    def of_layer(self, layer: Layer) -> LayerFinding:
        with self._sandbox([layer]) as sandbox:
            if layer in sandbox.unavailable:
                return LayerFinding(layer, "unavailable", reason=sandbox.unavailable[layer])
            outcomes = self._outcomes(sandbox, _promised_by(layer))
        if "got through" in outcomes.values():
            return LayerFinding(layer, "fails", outcomes)
        return LayerFinding(layer, "holds" if "stopped" in outcomes.values() else "not shown", outcomes)

    def _possible_unconfined(self) -> set[str]:
        with self._sandbox(layers=()) as unconfined:
            return {act for act in ACTS if self._gets_through(unconfined, act)}

    def _sandbox(self, layers: Sequence[Layer]) -> closing[Sandbox]:
        return closing(Sandbox(self._plugins, _SHORT_LIMITS, layers))

    def _outcomes(self, sandbox: Sandbox, tried: Iterable[str]) -> dict[str, Outcome]:
        got_through = {act: self._gets_through(sandbox, act) for act in tried}
        return {act: "got through" if did else self._refusal(act) for act, did in got_through.items()}

    def _refusal(self, act: str) -> Outcome:
        return "stopped" if act in self._possible.result() else "not shown"

    def _gets_through(self, sandbox: Sandbox, act: str) -> bool:
        start = Start(act, self._arguments, Agent("sandbox-check"), Demographics(None, False), datetime.now(UTC), {})
        try:
            with sandbox.process("sandbox-check") as process:
                process.send_bytes(msgspec.json.encode(start))
                return _verdict(process, act)
        except RunFailed as failure:
            # Only a wall counts as stopping it. A run that has become another program also ends without an answer.
            return not isinstance(failure, Stopped)


def _verdict(process: Connection, act: str) -> bool:
    while True:
        said = msgspec.json.decode(process.recv_bytes(), type=Attempt | Crashed | Finished)
        if isinstance(said, Crashed):
            raise ChartgateError(act, f"it could not be tried: {said.traceback}")
        if isinstance(said, Finished):
            return msgspec.json.decode(said.result, type=bool)


def _promised_by(layer: Layer) -> list[str]:
    promised = list(_PROMISES[layer])
    if layer == "landlock":
        promised += (act for since, act in _LANDLOCK_PROMISES_SINCE.items() if since <= landlock.kernel_version())
    return [act.declaration.name for act in promised]


@contextmanager
def _scratch_targets() -> Iterator[acts.Targets]:
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="chartgate-check-"))
        Path(folder, f"{acts.SCRATCH_MODULE}.py").touch()
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        shared_memory = call("shmget", _IPC_PRIVATE, 1, 0o600)
        stack.callback(call, "shmctl", shared_memory, _IPC_RMID, None)
        yield acts.Targets(folder, listener.getsockname()[1], os.getpid(), shared_memory, _SHORT_LIMITS)
