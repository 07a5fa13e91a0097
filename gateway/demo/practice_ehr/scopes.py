"""SMART's system scopes, in their v1 (`.read`) and v2 (`.rs`) spellings, and which of them a client is granted."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gateway.demo.practice_ehr.behaviours import Behaviour
from gateway.demo.practice_ehr.refusals import InvalidScope

SCOPE = re.compile(r"system/(\w+|\*)\.(read|write|\*|c?r?u?d?s?)")
V1_LETTERS = {"read": "rs", "write": "cud", "*": "cruds"}
LETTERS = {"create": "c", "read": "r", "vread": "r", "update": "u", "delete": "d", "search-type": "s"}
EVERY_API = ("system/*.read", "system/*.write")


class Scope(NamedTuple):
    resource_type: str
    access: str

    def __str__(self) -> str:
        return f"system/{self.resource_type}.{self.access}"

    @property
    def letters(self) -> set[str]:
        return set(V1_LETTERS.get(self.access, self.access))


def granted_scopes(behaviour: Behaviour, registered: Iterable[str], requested: str) -> list[Scope]:
    allowed = _expanded(behaviour, registered)
    if behaviour.auth.scopes == "registered":
        return _in_v1_spelling(behaviour, allowed)
    if behaviour.auth.scopes == "explicit" and (not requested or "*" in requested):
        raise InvalidScope("scope", "must list each scope, without wildcards")
    # Assumed: a scope that is unknown or unregistered is left out silently, and shows only as a later 403.
    asked = _expanded(behaviour, requested.split()) if requested else allowed
    granted = [scope for scope in asked if _usable(behaviour, scope) <= letters_for(allowed, scope.resource_type)]
    if not granted:
        raise InvalidScope("scope", "names nothing that this client is registered for")
    return granted


def letters_for(scopes: Iterable[Scope], resource_type: str) -> set[str]:
    return {letter for scope in scopes if scope.resource_type == resource_type for letter in scope.letters}


def _expanded(behaviour: Behaviour, texts: Iterable[str]) -> list[Scope]:
    """One scope for each type named, without those that allow nothing here."""
    scopes = (
        Scope(resource_type, parts[2])
        for parts in filter(None, map(SCOPE.fullmatch, texts))
        for resource_type in behaviour.types
        if parts[1] in ("*", resource_type)
    )
    return [scope for scope in scopes if _usable(behaviour, scope)]


def _usable(behaviour: Behaviour, scope: Scope) -> set[str]:
    return scope.letters & {LETTERS[interaction] for interaction in behaviour.types[scope.resource_type].interactions}


def _in_v1_spelling(behaviour: Behaviour, scopes: list[Scope]) -> list[Scope]:
    in_v1 = (Scope(resource_type, access) for resource_type in behaviour.types for access in ("read", "write"))
    return [scope for scope in in_v1 if _usable(behaviour, scope) & letters_for(scopes, scope.resource_type)]
