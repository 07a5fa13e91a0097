"""Folders and sheets: the tree before it is rendered. Nothing is worked out until it is looked at."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from textwrap import wrap

from msgspec.structs import replace

from fhir_mapping.pages.markdown import as_text, entry_markdown, line_markdown
from fhir_mapping.pages.model import Entry, Line, Manifest, Page
from fhir_mapping.wording import clip

MANIFEST_CHARACTERS = 6_000
PAGE_CHARACTERS = 16_000
ENTRIES_PER_MANIFEST = 24

_TITLE_CHARACTERS = 200
_LINE_CHARACTERS = 4_000
# Escaping can double a title, and a page may end with a link to the next.
_HEADROOM = 2 * _TITLE_CHARACTERS + 200


@dataclass(frozen=True)
class Sheet:
    name: str
    title: str
    describe: Callable[[], str]
    lines: Callable[[], Sequence[Line]]

    def page(self, path: str, number: int) -> Page | None:
        """A sheet too long for one page goes on in `name.2.md`, and so on."""
        pages = list(_paginate(self.lines()))
        if number > len(pages):
            return None
        following = f"{self.name}.{number + 1}.md" if number < len(pages) else ""
        return Page(path, clip(self.title, _TITLE_CHARACTERS), tuple(pages[number - 1]), following)


@dataclass(frozen=True)
class Folder:
    name: str
    title: str
    describe: Callable[[], str]
    members: Callable[[], Sequence["Sheet | Folder"]]
    is_part: bool = False

    def children(self) -> Sequence["Sheet | Folder"]:
        """The members, or parts that hold them when they are too many for one manifest."""
        members = self.members()
        if len(members) <= ENTRIES_PER_MANIFEST:
            return members
        size = ENTRIES_PER_MANIFEST
        while len(members) > size * ENTRIES_PER_MANIFEST:
            size *= ENTRIES_PER_MANIFEST
        return [self._part(start // size + 1, members[start : start + size]) for start in range(0, len(members), size)]

    def manifest(self, path: str) -> Manifest:
        children = self.children()
        room = (MANIFEST_CHARACTERS - _HEADROOM) // max(len(children), 1)
        return Manifest(path, clip(self.title, _TITLE_CHARACTERS), tuple(_entry(child, room) for child in children))

    def _part(self, number: int, members: Sequence["Sheet | Folder"]) -> "Folder":
        def describe() -> str:
            return "; ".join(clip(member.title, 40) for member in members[:ENTRIES_PER_MANIFEST])

        return Folder(f"part-{number}", f"{self.title}, part {number}", describe, lambda: members, is_part=True)


Node = Sheet | Folder


def _entry(node: Node, room: int) -> Entry:
    name = f"{node.name}.md" if isinstance(node, Sheet) else f"{node.name}/"
    limit = room - len(entry_markdown(Entry(name, ""))) - 1
    description = clip(node.describe(), limit)
    if (escapes := len(as_text(description)) - limit) > 0:
        description = clip(description, max(limit - escapes - 1, 1))
    return Entry(name, description, is_part=isinstance(node, Folder) and node.is_part)


def _paginate(lines: Sequence[Line]) -> Iterator[list[Line]]:
    page: list[Line] = []
    room = PAGE_CHARACTERS - _HEADROOM
    for line in chain.from_iterable(map(_pieces, lines)):
        size = len(line_markdown(line)) + 2
        if size > room:
            yield page
            page, room = [], PAGE_CHARACTERS - _HEADROOM
        page.append(line)
        room -= size
    yield page


def _pieces(line: Line) -> list[Line]:
    if len(line.text) <= _LINE_CHARACTERS:
        return [line]
    return [replace(line, text=text) for text in wrap(line.text, _LINE_CHARACTERS, break_on_hyphens=False)]
