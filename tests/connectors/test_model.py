import os
import subprocess
import sys
import traceback
from contextlib import ExitStack, closing
from enum import Enum
from typing import Annotated, Literal

import msgspec
import pytest

from connectors.model.client import ModelClient, ModelError, Usage
from connectors.model.schemas import strict_schema
from connectors.model.settings import ModelSettings
from connectors.model.withholding import without
from tests.services.model import Reply

LABS = {"branch": "labs"}


class Step(msgspec.Struct):
    branch: Literal["labs", "notes"]


class Urgency(Enum):
    ROUTINE = "routine"
    URGENT = "urgent"


class Plan(msgspec.Struct):
    steps: Annotated[list[Step], msgspec.Meta(min_length=1, max_length=2)]
    urgency: Urgency = Urgency.ROUTINE


@pytest.fixture
def connect():
    with ExitStack() as clients:

        def connect(server, **settings):
            client = ModelClient(ModelSettings(url=server.url, name=server.name, **settings))
            return clients.enter_context(closing(client))

        yield connect


def test_a_step_is_constrained_capped_and_counted(connect, scripted_model):
    scripted_model.queue(LABS, {"branch": "notes"})
    model = connect(scripted_model, max_output_tokens=50, api_key="ours")
    assert [model.step("Choose.", "Potassium?", Step) for _ in range(2)] == [Step("labs"), Step("notes")]
    assert model.usage == Usage(prompt_tokens=200, completion_tokens=20, calls=2)
    request = scripted_model.requests[0]
    assert (request.instructions, request.prompt) == ("Choose.", "Potassium?")
    assert request.schema["properties"]["branch"]["enum"] == ["labs", "notes"]
    assert request.body["max_completion_tokens"] == 50
    assert request.headers["authorization"] == "Bearer ours"


def test_schemas_are_closed_at_every_depth_and_have_no_optional_field():
    schema = strict_schema(Plan)
    assert (schema["type"], schema["required"]) == ("object", ["steps", "urgency"])
    assert schema["additionalProperties"] is schema["$defs"]["Step"]["additionalProperties"] is False
    assert "default" not in schema["properties"]["urgency"]


@pytest.mark.parametrize(
    ("reply", "cause", "attempts"),
    [
        (Reply({"branch": "Quill"}), "does not fit the schema", 1),
        (Reply("Ms Quill is well."), "does not fit the schema", 1),
        (Reply(body=b'{"choices": [{"message": {"content": null, "refusal": "Quill"}}]}'), "does not fit", 1),
        (Reply('{"branch": "Quill', finish_reason="length"), "cut off", 1),
        (Reply(body=b"<html>Quill</html>"), "not a chat completion", 1),
        (Reply(body=b'{"choices": []}'), "not a chat completion", 1),
        (Reply("too long: Quill", status=400), "HTTP 400", 1),
        (Reply("Quill", status=401), "check model.api_key", 1),
        (Reply(status=307, headers={"location": "/v1/chat/completions"}), "HTTP 307", 1),
        (Reply("Quill", status=429), "HTTP 429", 3),
        (Reply("Quill", status=503), "HTTP 503", 3),
    ],
)
def test_a_failure_names_its_cause_and_quotes_nothing(connect, scripted_model, reply, cause, attempts):
    scripted_model.answer = lambda request: reply
    prompt = "How is Ms Quill?"
    with pytest.raises(ModelError, match=cause) as failure:
        connect(scripted_model).step("Choose.", prompt, Step)
    assert "Quill" not in "".join(traceback.format_exception(failure.value))
    assert len(scripted_model.requests) == attempts


def test_a_busy_server_is_asked_again(connect, scripted_model):
    scripted_model.queue(Reply(status=503), LABS)
    assert connect(scripted_model).step("Choose.", "Potassium?", Step) == Step("labs")


def test_a_slow_server_is_given_up_on(connect, scripted_model):
    scripted_model.queue(Reply(LABS, delay_seconds=60))
    with pytest.raises(ModelError, match=r"no reply within 0\.2 s"):
        connect(scripted_model, timeout_seconds=0.2, retries=0).step("Choose.", "Potassium?", Step)


def test_a_failed_connection_is_a_model_error(connect, scripted_model):
    scripted_model.url = scripted_model.url.replace("http:", "https:")
    with pytest.raises(ModelError, match="the connection failed"):
        connect(scripted_model, retries=0).step("Choose.", "Potassium?", Step)


def test_an_unusable_reply_still_costs_its_tokens(connect, scripted_model):
    scripted_model.queue("nonsense")
    model = connect(scripted_model)
    with pytest.raises(ModelError):
        model.step("Choose.", "Potassium?", Step)
    assert model.usage == Usage(prompt_tokens=100, completion_tokens=10, calls=1)


@pytest.mark.parametrize(("shared", "sent"), [(False, "Is [withheld] at the caf??"), (True, "Is Ada at the caf??")])
def test_identifiers_are_withheld_unless_shared(connect, scripted_model, shared, sent):
    scripted_model.queue(LABS)
    connect(scripted_model, share_identifiers=shared).step(
        "Choose.", "Is Ada at the caf\udce9?", Step, withhold=["Ada"]
    )
    assert scripted_model.requests[0].prompt == sent


@pytest.mark.parametrize(
    ("identifiers", "text", "left"),
    [
        (["Ada"], "ADA's adalimumab, ada_1", "[withheld]'s adalimumab, [withheld]_1"),
        (["Ann", "Ann-Marie"], "Ann-Marie", "[withheld]"),
        (["de la Peña"], "DE LA\nPEÑA", "[withheld]"),
        (["(555) 010.2", "1001"], "(555) 010.2, 10010, MRN:1001", "[withheld], 10010, MRN:[withheld]"),
        (["", " "], "as it was, ", "as it was, "),
    ],
)
def test_whole_words_are_withheld_in_any_case(identifiers, text, left):
    assert without(identifiers, text) == left


ONE_STEP = """
import sys, msgspec
from connectors.model.client import ModelClient, ModelSettings
ModelClient(ModelSettings(url=sys.argv[1], name="m")).step("Choose.", "Ms Quill?", msgspec.defstruct("Step", []))
"""


def test_the_environment_reaches_no_request_and_turns_on_no_logging_of_prompts(scripted_model):
    ambient = dict.fromkeys(["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"], "ambient") | {
        "OPENAI_BASE_URL": f"{scripted_model.url}/ambient",
        "OPENAI_CUSTOM_HEADERS": "X-Team: ambient\nauthorization: Bearer ambient\nUser-Agent: ambient",
        "OPENAI_LOG": "debug",
        # The scripted server is no proxy: it would answer 404.
        "http_proxy": scripted_model.url.removesuffix("/v1"),
        "no_proxy": "",
    }
    scripted_model.queue({"about": "Ms Quill"})
    command = [sys.executable, "-c", ONE_STEP, scripted_model.url]
    result = subprocess.run(command, env=os.environ | ambient, capture_output=True, text=True, check=True)
    (request,) = scripted_model.requests
    assert "ambient" not in f"{request.headers} {request.body}"
    assert "Quill" not in result.stdout + result.stderr


def test_a_real_server_keeps_to_a_nested_schema(connect, real_model):
    model = connect(real_model)
    plan = model.step("Plan which parts of the chart to read.", "What was the last potassium?", Plan)
    assert 1 <= len(plan.steps) <= 2
    assert model.usage.prompt_tokens > 0 < model.usage.completion_tokens


def test_a_real_server_stops_at_the_cap(connect, real_model):
    model = connect(real_model, max_output_tokens=3)
    with pytest.raises(ModelError, match="cut off"):
        model.step("Plan which parts of the chart to read.", "What was the last potassium?", Plan)
    assert model.usage.completion_tokens == 3
