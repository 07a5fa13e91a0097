"""A struct's JSON Schema, in the narrow form that servers accept for strict structured output."""

from typing import Any

import msgspec


def strict_schema(struct: type[msgspec.Struct]) -> dict[str, Any]:
    """The root is an object and not a reference; every object is closed and requires all of its properties."""
    (root,), components = msgspec.json.schema_components([struct])
    definitions = {name: _closed(definition) for name, definition in components.items()}
    return {**definitions[root["$ref"].rpartition("/")[2]], "$defs": definitions}


def _closed(definition: dict[str, Any]) -> dict[str, Any]:
    if "properties" not in definition:
        return definition
    properties = {name: _plain(field) for name, field in definition["properties"].items()}
    return {**definition, "properties": properties, "required": list(properties), "additionalProperties": False}


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    return {keyword: value for keyword, value in field.items() if keyword not in ("default", "discriminator")}
