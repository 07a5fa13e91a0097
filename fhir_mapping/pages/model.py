"""Pages and manifests, as people and agents read them."""

from typing import Literal

from msgspec import Struct


class Citation(Struct, frozen=True):
    """One version of one resource. Paths change as a chart grows; this does not."""

    source: str
    type: str
    id: str
    version: int

    @property
    def reference(self) -> str:
        return f"{self.type}/{self.id}"


class Measure(Struct, frozen=True):
    """One value of a result. Blood pressure has two, and a questionnaire one for each question."""

    name: str
    text: str
    number: float | None = None
    unit: str = ""


class Fact(Struct, frozen=True, omit_defaults=True):
    """What a line says, for code that must compare or sort it."""

    name: str
    time: str = ""
    """As the source gave it, in its own zone and precision."""
    end: str = ""
    has_ended: bool = False
    reason: str = ""
    measures: tuple[Measure, ...] = ()
    flag: str = ""
    """How a result is abnormal, `normal`, or empty when its source gave nothing to judge it by."""
    happened: bool = True
    """False for what was cancelled, refused or is only planned."""


class Line(Struct, frozen=True, omit_defaults=True):
    """Plain text, whoever wrote it: only `style` can make it a heading."""

    text: str
    cites: tuple[Citation, ...] = ()
    style: Literal["item", "heading", "text", "quote", "columns", "row"] = "item"
    cells: tuple[str, ...] = ()
    """How a table shows this line. Its `text` says the same and can stand alone."""
    fact: Fact | None = None


class Page(Struct, frozen=True, tag=True):
    path: str
    title: str
    lines: tuple[Line, ...]
    continued_in: str = ""


class Entry(Struct, frozen=True):
    name: str
    """A file name, which ends in `.md` for a page and in `/` for a folder."""
    description: str
    is_part: bool = False
    """Whether this is only one stretch of a list that is too long for one manifest."""
    topics: tuple[str, ...] = ()
    """The names that the description gives to what is below."""
    has_more: bool = False
    """Whether there are topics below that the description has no room for."""
    first: str = ""
    last: str = ""
    """The days, in UTC, between which all that is below lies. Empty if not known."""


class Manifest(Struct, frozen=True, tag=True):
    path: str
    title: str
    entries: tuple[Entry, ...]


def heading(text: str) -> Line:
    return Line(text, style="heading")


def paragraph(text: str, *cites: Citation) -> Line:
    return Line(text, cites, style="text")
