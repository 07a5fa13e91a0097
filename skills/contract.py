"""What a skill is: a typed function whose parameters the runtime supplies."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, get_args, get_type_hints

from msgspec import Struct

from connectors.contracts import Line, Page

Priority = Literal["emergency", "urgent", "routine"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)


def most_urgent(*priorities: Priority) -> Priority:
    return min(priorities, key=PRIORITIES.index)


class Writing(Struct, frozen=True):
    """A page as an agent writes it."""

    document: str
    title: str
    lines: tuple[Line, ...]
    priority: Priority = "routine"
    key: str = ""
    """What the page is about. If the document has an open page with this key, this becomes its next version."""


class Chart(Protocol):
    """The chart of the run's patient, as far as the run's role may see it."""

    def find(self, document: str, words: tuple[str, ...]) -> list[Page]:
        """Walk the manifests to those pages of a document that have one of the words in their name."""

    def cause(self) -> Writing | None:
        """The page whose writing woke this run."""

    def open_page(self, document: str, key: str) -> Writing | None:
        """The open page with this key, if there is one."""

    def append(self, writing: Writing) -> None:
        """Add a page. All that a run appends is committed together when it ends."""


@dataclass(frozen=True)
class Skill:
    function: Callable[..., None]
    needs: dict[str, type]

    @property
    def name(self) -> str:
        return self.function.__name__

    def run(self, supplies: Mapping[type, object]) -> None:
        self.function(**{parameter: supplies[kind] for parameter, kind in self.needs.items()})


def skill(function: Callable[..., None]) -> Skill:
    """Declare a skill. The types of its parameters say which connectors it is given."""
    needs = {name: kind for name, kind in get_type_hints(function).items() if name != "return"}
    return Skill(function, needs)
