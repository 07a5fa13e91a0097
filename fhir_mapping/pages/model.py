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


class Line(Struct, frozen=True):
    """Plain text, whoever wrote it: only `style` can make it a heading."""

    text: str
    cites: tuple[Citation, ...] = ()
    style: Literal["item", "heading", "text", "quote"] = "item"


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


class Manifest(Struct, frozen=True, tag=True):
    path: str
    title: str
    entries: tuple[Entry, ...]


def heading(text: str) -> Line:
    return Line(text, style="heading")


def paragraph(text: str, *cites: Citation) -> Line:
    return Line(text, cites, style="text")
