"""Asks a model for one step at a time, as JSON that fits a schema."""

from collections.abc import Collection
from dataclasses import dataclass
from threading import Lock
from typing import Annotated

import msgspec
import openai

from connectors.bounded_http import AnswerRefused, bounded_client
from connectors.model.errors import ModelError
from connectors.model.schemas import strict_schema
from connectors.model.settings import ModelSettings
from connectors.model.withholding import without
from connectors.tls import usual_client_context

__all__ = ["ModelClient", "ModelError", "Usage"]


MAX_REPLY_BYTES = 8 * 2**20

_REMEDIES = {
    400: "check that the server takes a JSON schema as response_format, and that its context is long enough",
    401: "check model.api_key",
    403: "check model.api_key",
    404: "check model.name, and model.url, which usually ends in /v1",
}


@dataclass
class Usage:
    """Tokens as the server counted them. Every step is one call, whether it failed or was retried."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    calls: int = 0


class _Tokens(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    """The part of a reply that we use. The openai package does not check what a server sends."""

    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Tokens | None = None


class _IsolatedOpenAI(openai.OpenAI):
    """A client that the environment cannot steer: its key, headers and proxies were meant for some other server."""

    def __init__(self, settings: ModelSettings) -> None:
        # A redirect would carry the prompt to a server that nobody configured.
        http = bounded_client(MAX_REPLY_BYTES, trust_env=False, follow_redirects=False, verify=usual_client_context())
        super().__init__(
            base_url=str(settings.url),
            # The package insists on a key. Servers that need none ignore it.
            api_key=settings.api_key.get_secret_value() if settings.api_key else "none",
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
            http_client=http,  # type: ignore[arg-type]
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        json = "application/json"
        return {"Accept": json, "Content-Type": json, "Authorization": f"Bearer {self.api_key}"}


class ModelClient:
    """Threads may share one."""

    def __init__(self, settings: ModelSettings) -> None:
        self.usage = Usage()
        self._settings = settings
        self._where = f"model {settings.name} at {settings.url.host}:{settings.url.port}"
        self._counting = Lock()
        self._openai = _IsolatedOpenAI(settings)

    def close(self) -> None:
        self._openai.close()

    def step[T: msgspec.Struct](
        self, instructions: str, prompt: str, schema: type[T], *, withhold: Collection[str] = ()
    ) -> T:
        """`withhold` lists names and identifiers to take out of `prompt`, unless the settings share them."""
        if not self._settings.share_identifiers:
            prompt = without(withhold, prompt)
        with self._counting:
            self.usage.calls += 1
        completion = self._complete(instructions, prompt, schema)
        self._count(completion.usage or _Tokens())
        return self._checked(completion.choices[0], schema)

    def _complete(self, instructions: str, prompt: str, schema: type[msgspec.Struct]) -> _Completion:
        try:
            return msgspec.json.decode(self._post(instructions, prompt, schema), type=_Completion)
        except openai.APIError as error:
            raise self._failure(error) from None
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            raise ModelError(self._where, "the reply is not a chat completion", "check model.url") from None

    def _post(self, instructions: str, prompt: str, schema: type[msgspec.Struct]) -> bytes:
        return self._openai.chat.completions.with_raw_response.create(
            model=self._settings.name,
            messages=[{"role": "system", "content": instructions}, {"role": "user", "content": _encodable(prompt)}],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "step", "strict": True, "schema": strict_schema(schema)},
            },
            max_completion_tokens=self._settings.max_output_tokens,
            temperature=self._settings.temperature,
        ).content

    def _count(self, tokens: _Tokens) -> None:
        with self._counting:
            self.usage.prompt_tokens += tokens.prompt_tokens or 0
            self.usage.completion_tokens += tokens.completion_tokens or 0

    def _checked[T: msgspec.Struct](self, choice: _Choice, schema: type[T]) -> T:
        # Some servers accept a schema and then ignore it.
        try:
            return msgspec.json.decode(choice.message.content or "", type=schema)
        except msgspec.DecodeError, RecursionError:
            if choice.finish_reason == "length":
                raise ModelError(self._where, "the reply was cut off", "raise model.max_output_tokens") from None
            raise ModelError(
                self._where, "the reply does not fit the schema", "use a server that enforces it"
            ) from None

    def _failure(self, error: openai.APIError) -> ModelError:
        # A server's own error text may repeat the prompt, so only the status is passed on.
        if isinstance(error, openai.APIStatusError):
            return ModelError(self._where, f"HTTP {error.status_code}", _REMEDIES.get(error.status_code, ""))
        if isinstance(error.__cause__, AnswerRefused):
            return ModelError(self._where, str(error.__cause__))
        if isinstance(error, openai.APITimeoutError):
            waited = f"no reply within {self._settings.timeout_seconds:g} s"
            return ModelError(self._where, waited, "raise model.timeout_seconds")
        return ModelError(self._where, "the connection failed", "check model.url and that the server is up")


def _encodable(text: str) -> str:
    """A question typed in another encoding arrives with lone surrogates, which UTF-8 cannot carry."""
    return text.encode(errors="replace").decode()
