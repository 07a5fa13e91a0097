"""Two model servers on loopback: one that says what a test tells it to, and llama.cpp with a very small model."""

import asyncio
import json
import os
import shutil
import subprocess
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI, Request, Response

from gateway.background_server import serve_in_background
from tests.samples import eventually
from tests.services.availability import missing
from tests.services.servers import free_port
lazy from tests.services.gguf_conversion import convert

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEIGHTS = Path.home() / ".cache/chartgate-tests/smollm2-135m-instruct-q8.gguf"


@dataclass
class Reply:
    """`content` is the model's text, or a value to send as JSON. `body` replaces the whole HTTP body."""

    content: object = ""
    status: int = 200
    delay_seconds: float = 0
    finish_reason: str = "stop"
    body: bytes | None = None
    # Without this the client backs off for half a second or more before each retry.
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})

    def as_response(self):
        text = self.content if isinstance(self.content, str) else json.dumps(self.content)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": self.finish_reason}
        completion = {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
        body = json.dumps(completion if self.status == 200 else {"error": {"message": text}})
        return Response(body if self.body is None else self.body, self.status, self.headers, "application/json")


class ModelRequest:
    def __init__(self, headers, body):
        self.headers, self.body = headers, body
        self.instructions, self.prompt = (message["content"] for message in body["messages"])
        self.schema = body["response_format"]["json_schema"]["schema"]


class ScriptedModel:
    """Answers with what was given to `queue`, in order, and after that with `answer(request)`.

    A reply is a `Reply`, or just its content.
    """

    name = "scripted"

    def __init__(self):
        self.url = ""
        self.requests = []
        self.answer = lambda request: Reply("no reply was scripted", status=400)
        self._queued = deque()

    def queue(self, *replies):
        self._queued.extend(replies)

    async def complete(self, request: Request):
        asked = ModelRequest(dict(request.headers), await request.json())
        self.requests.append(asked)
        scripted = self._queued.popleft() if self._queued else self.answer(asked)
        reply = scripted if isinstance(scripted, Reply) else Reply(scripted)
        # All that can still be received is the client's hanging up, which ends the delay.
        with suppress(TimeoutError):
            await asyncio.wait_for(request.receive(), reply.delay_seconds)
        return reply.as_response()


@pytest.fixture
def scripted_model():
    model, app = ScriptedModel(), FastAPI()
    app.post("/v1/chat/completions")(model.complete)
    with serve_in_background(app) as port:
        model.url = f"http://127.0.0.1:{port}/v1"
        yield model


@pytest.fixture(scope="session")
def real_model():
    """Its judgement is poor, so it tests the protocol and the guards, and not the quality of answers."""
    if not (program := shutil.which("llama-server")):
        missing("llama.cpp's llama-server is not on PATH")
    port = free_port()
    options = f"--jinja --host 127.0.0.1 --port {port} --alias smollm2 --ctx-size 8192 --parallel 1 --threads 1"
    command = [program, "--model", converted_weights(), *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_ready(server, port), seconds=120)
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}/v1", name="smollm2")
        finally:
            server.kill()


def converted_weights():
    if not WEIGHTS.exists():
        WEIGHTS.parent.mkdir(parents=True, exist_ok=True)
        unfinished = WEIGHTS.with_suffix(f".{os.getpid()}.part")
        convert(REPOSITORY, unfinished)
        unfinished.replace(WEIGHTS)
    return WEIGHTS


def is_ready(server, port):
    assert server.poll() is None, f"llama-server stopped; to see why, run: {' '.join(map(str, server.args))}"
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
