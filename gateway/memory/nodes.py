"""Folders and sheets: the tree before it is rendered. Nothing is worked out until it is looked at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from fhir_mapping.pages.model import Line, Manifest, Page
from fhir_mapping.wording import clip
from gateway.memory.fitting import TITLE_CHARACTERS, Gist, fitted_entries, paginate, span_of

ENTRIES_PER_MANIFEST = 16


@dataclass(frozen=True)
class Sheet:
    name: str
    title: str
    describe: Callable[[], Gist]
    lines: Callable[[], Sequence[Line]]

    @property
    def file_name(self) -> str:
        return f"{self.name}.md"

    def page(self, path: str, number: int) -> Page | None:
        """A sheet too long for one page goes on in `name.2.md`, and so on."""
        if number > len(self._pages):
            return None
        following = f"{self.name}.{number + 1}.md" if number < len(self._pages) else ""
        return Page(path, clip(self.title, TITLE_CHARACTERS), tuple(self._pages[number - 1]), following)

    @cached_property
    def _pages(self) -> list[list[Line]]:
        return list(paginate(self.lines()))


@dataclass(frozen=True)
class Folder:
    name: str
    title: str
    describe: Callable[[], Gist]
    members: Callable[[], Sequence[Node]]
    capacity: int = ENTRIES_PER_MANIFEST
    is_part: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.name}/"

    @cached_property
    def children(self) -> Sequence[Node]:
        """The members, or parts that hold them when they are too many for one manifest."""
        members = self.members()
        if len(members) <= self.capacity:
            return members
        size = ENTRIES_PER_MANIFEST
        while len(members) > size * ENTRIES_PER_MANIFEST:
            size *= ENTRIES_PER_MANIFEST
        stretches = enumerate((members[start : start + size] for start in range(0, len(members), size)), 1)
        return [part(f"part-{number}", f"{self.title}, part {number}", some) for number, some in stretches]

    def child(self, name: str) -> Node | None:
        """Looks inside the parts too, so that a path still works after its folder has been split."""
        parts = (child for child in self.children if isinstance(child, Folder) and child.is_part)
        own = next((child for child in self.children if child.name == name), None)
        return own or next(filter(None, (each.child(name) for each in parts)), None)

    def manifest(self, path: str) -> Manifest:
        described = [(c.file_name, c.describe(), isinstance(c, Folder) and c.is_part) for c in self.children]
        return Manifest(path, clip(self.title, TITLE_CHARACTERS), fitted_entries(described))


Node = Sheet | Folder


def part(name: str, title: str, members: Sequence[Node], lead: str = "") -> Folder:
    """Some of a folder's members, described by their topics and dates."""

    def describe() -> Gist:
        gists = [member.describe() for member in members]
        topics = tuple(dict.fromkeys(topic for gist in gists for topic in gist.topics))
        first, last = min(gist.first for gist in gists), max(gist.last for gist in gists)
        warnings = "; ".join(filter(None, (gist.warning for gist in gists)))
        has_more = any(gist.has_more for gist in gists)
        return Gist(", ".join(filter(None, [lead, span_of(first, last)])), topics, has_more, first, last, warnings)

    return Folder(name, title, describe, lambda: members, is_part=True)
