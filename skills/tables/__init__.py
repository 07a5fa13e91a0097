"""Cited thresholds, kept as TOML in this folder. A site overrides any entry under `[tables.NAME]` in its settings."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, cast

import msgspec

KNOWN_TABLES: dict[str, Table[Any]] = {}


class Table[T]:
    """Read from disk once, on import, because a run can open no file."""

    def __init__(self, name: str, shape: type[T]) -> None:
        self.name = name
        self.shape = shape
        self.entries = tomllib.loads((files(__name__) / f"{name}.toml").read_text("utf-8"))
        KNOWN_TABLES[name] = self


class Tables:
    """The tables as one site has them."""

    def __init__(self, overrides: Mapping[str, dict[str, Any]] = {}) -> None:
        self._overrides = overrides
        self._read: dict[str, object] = {}

    def __getitem__[T](self, table: Table[T]) -> T:
        if table.name not in self._read:
            entries = _overlaid(table.entries, self._overrides.get(table.name, {}))
            self._read[table.name] = msgspec.convert(entries, table.shape, strict=False)
        return cast(T, self._read[table.name])


def _overlaid(default: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """An entry whose values a site has changed no longer rests on the published source alone."""
    nested = {
        k: _overlaid(default[k], v)
        for k, v in override.items()
        if isinstance(v, dict) and isinstance(default.get(k), dict)
    }
    is_changed = override.keys() - nested.keys() and "source" in default
    return default | ({"source": "this site's own setting"} if is_changed else {}) | override | nested
