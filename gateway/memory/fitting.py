"""The size limits of pages and manifests, and how what they hold is made to fit."""

from collections.abc import Iterator, Sequence
from itertools import chain
from textwrap import wrap
from typing import NamedTuple

from msgspec.structs import replace

from fhir_mapping.pages.markdown import as_text, entry_markdown, line_markdown
from fhir_mapping.pages.model import Entry, Line
from fhir_mapping.wording import clip, one_line

MANIFEST_CHARACTERS = 6_000
PAGE_CHARACTERS = 16_000
TITLE_CHARACTERS = 200

_LINE_CHARACTERS = 4_000
_CITES_PER_LINE = 16
# Escaping can double a title, and a page may end with a link to the next.
_HEADROOM = 2 * TITLE_CHARACTERS + 200


class Gist(NamedTuple):
    """What a manifest would like to say about a page or folder."""

    text: str
    topics: tuple[str, ...] = ()
    has_more: bool = False
    first: str = ""
    last: str = ""
    warning: str = ""
    """What is abnormal below."""
    is_one_topic: bool = False
    """Whether the entry starts with its topic, as a test's does with the test's name."""


def span_of(first: str, last: str) -> str:
    if not first:
        return f"up to {last[:10]}" if last else ""
    return first[:10] if first[:10] == last[:10] else f"{first[:10]} to {last[:10]}"


def fitted_entries(described: Sequence[tuple[str, Gist, bool]]) -> tuple[Entry, ...]:
    """Short entries are fitted first, and leave what they do not need to the long ones."""
    room, entries = MANIFEST_CHARACTERS - _HEADROOM, {}
    for done, (name, gist, is_part) in enumerate(sorted(described, key=lambda each: len(_worded(each[1])))):
        link = len(entry_markdown(Entry(name, ""))) + 1
        description, topics = _fitted(gist, room // (len(described) - done) - link)
        has_more = gist.has_more or topics != gist.topics
        entries[name] = Entry(name, description, is_part, topics, has_more, gist.first[:10], gist.last[:10])
        room -= link + len(as_text(description))
    return tuple(entries[name] for name, _, _ in described)


def paginate(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """A table that goes on to another page has its header again."""
    page: list[Line] = []
    header: list[Line] = []
    room = PAGE_CHARACTERS - _HEADROOM
    for line in chain.from_iterable(map(_pieces, lines)):
        header = [line] if line.style == "columns" else header
        if (needed := size_of(line)) > room:
            yield page
            page = header[:] if line.style == "row" else []
            room = PAGE_CHARACTERS - _HEADROOM - sum(map(size_of, page))
        page.append(line)
        room -= needed
    yield page


def size_of(line: Line) -> int:
    return len(line_markdown(line)) + 2


def _worded(gist: Gist, omits_topics: bool = False) -> str:
    names = "; ".join([*gist.topics, *(["…"] if omits_topics else [])])
    if gist.is_one_topic:
        return f"{names}: {gist.text}"
    return ". ".join(filter(None, [gist.text, gist.warning and f"Abnormal: {gist.warning}", names]))


def _fitted(gist: Gist, limit: int) -> tuple[str, tuple[str, ...]]:
    """The description, and the topics that it names in full."""
    if len(as_text(whole := _worded(gist))) <= limit:
        return whole, gist.topics
    if gist.is_one_topic:
        name = gist.topics[0]
        text = _clipped(f"{_clipped(name, limit // 2)}: {gist.text}", limit)
        return text, gist.topics if text.startswith(one_line(name)) else ()
    bare = gist._replace(topics=(), warning=_clipped(gist.warning, limit // 2))
    room, topics = limit - len(as_text(_worded(bare, omits_topics=True))), list[str]()
    for topic in gist.topics:
        if (room := room - len(as_text(topic)) - 2) < 0:
            break
        topics.append(topic)
    kept = bare._replace(topics=tuple(topics))
    return _clipped(_worded(kept, omits_topics=kept.topics != gist.topics), limit), kept.topics


def _clipped(text: str, limit: int) -> str:
    """To `limit` characters once it has been escaped."""
    text = clip(one_line(text), limit)
    while (excess := len(as_text(text)) - limit) > 0:
        text = clip(text, len(text) - (excess + 1) // 2)
    return text


def _pieces(line: Line) -> list[Line]:
    if len(line.text) <= _LINE_CHARACTERS and len(line.cites) <= _CITES_PER_LINE:
        return [line]
    first, *rest = wrap(line.text, _LINE_CHARACTERS, break_on_hyphens=False) or [""]
    cites = [line.cites[start : start + _CITES_PER_LINE] for start in range(0, len(line.cites), _CITES_PER_LINE)]
    whole = replace(line, cites=line.cites[:_CITES_PER_LINE], cells=())
    texts = [replace(whole, text=first), *(replace(whole, text=text, fact=None) for text in rest)]
    return [*texts, *(Line("Also", more) for more in cites[1:])]
