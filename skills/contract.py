"""What a skill is: a typed function that declares what it reads, writes and calls, and is given nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from inspect import getdoc
from typing import Any, Literal, NewType, Protocol, get_args, get_type_hints

import msgspec

from connectors.contracts import (
    CalendarConnector,
    Demographics,
    LabConnector,
    Line,
    Page,
    PharmacyConnector,
    Visit,
    WearableConnector,
)
from skills.entries import Entry
from skills.guidelines import Guideline
from skills.tables import Tables

Priority = Literal["emergency", "urgent", "routine"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)

Now = NewType("Now", datetime)
"""The time of the run, on the site's clock. A skill reads no other, so that a run can be replayed."""


def most_urgent(*priorities: Priority) -> Priority:
    return min(priorities, key=PRIORITIES.index)


class Finding(msgspec.Struct, frozen=True, omit_defaults=True):
    """One piece of an alert's evidence, kept so that later ones can be compared with it."""

    rule: str
    title: str
    line: Line
    priority: Priority
    scale: str
    """Findings are compared only on one scale: a low potassium is not a milder high one."""
    severity: Decimal
    """More is worse."""
    at: datetime
    episode_start: datetime
    """What was found before this belongs to another episode."""
    until: datetime | None = None
    """The end of a stretch of a sensor's readings."""
    is_senders_flag: bool = False

    @property
    def latest(self) -> datetime:
        return self.until or self.at


class Writing(msgspec.Struct, frozen=True, omit_defaults=True):
    """A page as an agent writes it."""

    document: str
    title: str
    lines: tuple[Line, ...]
    priority: Priority = "routine"
    key: str = ""
    """What the page is about. If the document has an open page with this key, this becomes its next version."""
    findings: tuple[Finding, ...] = ()
    is_withdrawn: bool = False
    """This version closes the open page, and its lines say why."""
    expires: datetime | None = None
    corrects: tuple[Finding, ...] = ()
    """Findings that no longer stand. This is the next version of the alert that holds them, even a resolved one."""
    entry: Entry | None = None


class Decision(msgspec.Struct, frozen=True):
    """A page that a clinician has approved, rejected, cancelled or resolved."""

    page: Writing
    status: str
    by: str
    at: datetime


class Agent(msgspec.Struct, frozen=True):
    """Whose run this is."""

    role: str
    specialty: str = ""


class NotAssessable(msgspec.Struct, frozen=True, tag=True):
    """The answer when an input is missing, stale or in a unit that cannot be converted. It never means normal."""

    reason: str


class Chart(Protocol):
    """The chart of the run's patient, as far as the role grants it and the skill has declared it."""

    def find(self, document: str, words: tuple[str, ...]) -> list[Page]:
        """Walk the manifests to those pages of a document that have one of the words in their name."""

    def cause(self) -> Writing | None:
        """The page whose writing woke this run."""

    def open_page(self, document: str, key: str) -> Writing | None:
        """The open page with this key, if there is one."""

    def open_pages(self, document: str) -> list[Writing]:
        """All of a document's open pages."""

    def past_pages(self, document: str, key: str) -> list[Writing]:
        """The latest pages with this key, or any if it is empty, that a clinician has resolved or that are in a log."""

    def decisions(self, document: str) -> list[Decision]:
        """The latest 200, newest first."""

    def visits(self, since: datetime) -> list[Visit]:
        """The dated entries of `encounters` that have taken place or are under way, newest first."""

    def guideline(self, topic: str) -> Guideline | None:
        """One of the institution's `guidelines`."""

    def append(self, writing: Writing) -> None:
        """Add a page. All that a run appends is committed together when it ends."""


CONNECTORS: dict[str, type] = {
    "labs": LabConnector,
    "pharmacy": PharmacyConnector,
    "wearables": WearableConnector,
    "calendar": CalendarConnector,
}
_SUPPLIED: set[Any] = {Agent, Chart, Demographics, Now, Tables, *CONNECTORS.values()}


class Declaration(msgspec.Struct, frozen=True):
    name: str
    description: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    calls: tuple[str, ...]
    arguments: dict[str, Any]
    """A JSON schema, as is `result`."""
    result: dict[str, Any]

    @property
    def argument_schemas(self) -> dict[str, dict[str, Any]]:
        """By name. One that has no default is required."""
        return dict(self.arguments["$defs"][self.arguments["$ref"].rpartition("/")[2]]["properties"])


def kind_of_argument(schema: Mapping[str, Any]) -> str:
    """Its choices, or else its type."""
    return " or ".join(map(str, schema.get("enum", ()))) or str(schema.get("type", "value"))


class NoArguments(msgspec.Struct, forbid_unknown_fields=True):
    pass


class BadArguments(ValueError):
    pass


@dataclass(frozen=True)
class Skill:
    function: Callable[..., Any]
    declaration: Declaration
    parameters: dict[str, Any]
    query: type[msgspec.Struct]

    def run(self, supplies: Mapping[Any, object], arguments: Mapping[str, object] = {}) -> object:
        """The runtime gives the supplies. Only `arguments` come from a person or a model."""
        if unknown := arguments.keys() - set(self.query.__struct_fields__):
            raise BadArguments(f"it takes no argument named {', '.join(sorted(unknown))}")
        try:
            given = {**supplies, self.query: msgspec.convert(dict(arguments), self.query, strict=False)}
        except msgspec.ValidationError as error:
            raise BadArguments(str(error)) from None
        return self.function(**{name: given[kind] for name, kind in self.parameters.items()})


def skill(*, reads: tuple[str, ...] = (), writes: tuple[str, ...] = ()) -> Callable[[Callable[..., Any]], Skill]:
    """Declare a skill and the documents that it uses through `Chart`. Its parameters' types name its connectors.

    One parameter may be a msgspec Struct of the skill's own: its fields are the skill's arguments.
    """

    def declare(function: Callable[..., Any]) -> Skill:
        parameters = get_type_hints(function, include_extras=True)
        result = parameters.pop("return", None)
        query, *others = [kind for kind in parameters.values() if kind not in _SUPPLIED] or [NoArguments]
        if others or not (isinstance(query, type) and issubclass(query, msgspec.Struct)):
            supplied = ", ".join(sorted(kind.__name__ for kind in _SUPPLIED))
            raise TypeError(f"{function.__name__} may take {supplied} and one Struct of its own")
        calls = tuple(name for name, contract in CONNECTORS.items() if contract in parameters.values())
        schemas = msgspec.json.schema(query), msgspec.json.schema(result)
        return Skill(
            function,
            Declaration(function.__name__, getdoc(function) or "", reads, writes, calls, *schemas),
            parameters,
            query,
        )

    return declare
