"""Routes that answer with the gateway's own types. msgspec writes and describes them, since pydantic cannot."""

from collections.abc import Callable
from functools import wraps
from typing import Any, get_type_hints

import msgspec
from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict

from fhir_mapping.exact_json import Json, encode
from gateway.store.slices import Slice


class Refusal(msgspec.Struct):
    detail: str


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


REFUSALS: dict[int | str, Json] = {
    status: {"description": text, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}}
    for status, text in {
        400: "It cannot be done as asked. Nothing was changed.",
        401: "There is no valid token or session.",
        403: "The role may not do this, or not on this chart; or a session's X-CSRF-Token is wrong.",
        404: "There is no such thing.",
        409: "It has changed since it was read.",
        413: "The body is too large.",
        422: "A parameter or the body does not fit its schema.",
        503: "The database cannot be reached.",
    }.items()
}

_ANSWERS: dict[str, Any] = {}
"""The type that each operation answers with."""


class Api(APIRouter):
    def __init__(self, prefix: str = "/api", tag: str = "") -> None:
        super().__init__(prefix=prefix, tags=[tag] if tag else None, responses=REFUSALS)

    def answering[F: Callable[..., Any]](
        self, method: str, path: str, *dependencies: Any, name: str = ""
    ) -> Callable[[F], F]:
        """The function is left as it is, for the console to call."""

        def register(function: F) -> F:
            shape, operation = get_type_hints(function)["return"], name or function.__name__
            is_empty = shape is type(None)

            @wraps(function)
            def endpoint(**arguments: Any) -> Response:
                answer = function(**arguments)
                return (
                    Response(status_code=204) if is_empty else Response(encode(answer), media_type="application/json")
                )

            self.add_api_route(
                *(path, endpoint),
                methods=[method],
                name=operation,
                operation_id=operation,
                dependencies=dependencies,
                status_code=204 if is_empty else 200,
                response_model=None,
            )
            _ANSWERS.update({} if is_empty else {operation: shape})
            return function

        return register


def described(generate: Callable[[], Json]) -> Json:
    """FastAPI's description, with the types of the answers filled in."""
    document = generate()
    (_, *schemas), named = msgspec.json.schema_components(
        [Refusal, *_ANSWERS.values()], ref_template="#/components/schemas/{name}"
    )
    document["components"]["schemas"] |= named
    answers = dict(zip(_ANSWERS, schemas, strict=True))
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        if schema := answers.get(operation["operationId"]):
            operation["responses"]["200"]["content"] = {"application/json": {"schema": schema}}
    return document


def shaped[T](row: object, shape: type[T]) -> T:
    """Just the attributes that the shape names, so that a new column is never published by accident."""
    return msgspec.convert(row, shape, from_attributes=True)


def each_of[T](found: Slice[Any], convert: Callable[[Any], T]) -> Slice[T]:
    return Slice(list(map(convert, found.items)), found.next)
