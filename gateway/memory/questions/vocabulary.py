"""The tables of clinical and everyday words, loaded."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import msgspec

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.words import Phrase, phrase_of, stem, typed_words

LITERAL, QUOTED = "literal", "quoted"
"""The tables of a word that no table knows, and of a chart's own name for something given word for word."""

# A word with several meanings has the first of these, unless the question says otherwise.
_FILES = ("shelves", "tests", "problems", "drugs", "procedures")


class Concept(msgspec.Struct, frozen=True, dict=True, eq=False, forbid_unknown_fields=True):
    """One entry of a table. The tables' own comments explain the fields."""

    title: str
    table: str
    also: str = ""
    lay: str = ""
    unless: str = ""
    loinc: str = ""
    has: str = ""
    drugs: str = ""
    tests: str = ""
    part: str = ""
    says: str = ""
    intent: str = ""
    shelves: str = msgspec.field(default="", name="in")
    only: bool = False
    whole: bool = False
    panel: bool = False
    pooled: bool = False
    anywhere: bool = False
    low_is_bad: bool = False

    @property
    def is_test(self) -> bool:
        return self.table in SERIES_DOCUMENTS

    @property
    def is_place(self) -> bool:
        return self.table in ("shelves", "hints")

    @cached_property
    def names(self) -> tuple[Phrase, ...]:
        own = [] if self.is_place or (self.has and (self.is_test or self.table == "demographics")) else [self.title]
        return tuple(map(phrase_of, [*own, *listed(self.also)]))

    @cached_property
    def wordings(self) -> tuple[Phrase, ...]:
        """All the ways in which a question may put it."""
        is_broad = self.table in ("qualifiers", "shelves") or self.part
        asked = [self.title] if self.table != "hints" else []
        return tuple(map(phrase_of, [*asked, *listed(self.lay), *([] if is_broad else listed(self.also))]))

    @property
    def _leaves(self) -> tuple[Concept, ...]:
        return (self, *self.members) if self.names else self.members

    @cached_property
    def members(self) -> tuple[Concept, ...]:
        """All that it covers, however deep."""
        direct = named(self.has, self.table)
        return tuple(dict.fromkeys(leaf for member in direct for leaf in member._leaves))


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def named(titles: str, table: str) -> list[Concept]:
    """The entries with these titles, from `table` if it has them. A title with no entry stands for itself."""
    found = ((title, _BY_TITLE.get(title, {})) for title in listed(titles))
    return [each.get(table) or next(iter(each.values()), None) or Concept(title, table) for title, each in found]


def _table_file(name: str) -> Any:
    return msgspec.toml.decode((files("gateway.memory.questions") / "tables" / f"{name}.toml").read_bytes())


def _concepts() -> Iterator[Concept]:
    for name in _FILES:
        for table, entries in _table_file(name).items():
            for title, entry in entries.items():
                fields = {"also": entry} if isinstance(entry, str) else entry
                yield msgspec.convert({"title": title, "table": table, **fields}, Concept)


CONCEPTS = tuple(_concepts())
_BY_TITLE: dict[str, dict[str, Concept]] = defaultdict(dict)
for _concept in CONCEPTS:
    if not _concept.is_place:
        _BY_TITLE[_concept.title][_concept.table] = _concept

_GRAMMAR = _table_file("grammar")
REWRITES: dict[str, str] = _GRAMMAR["rewrites"]


@cache
def word_list(name: str) -> frozenset[str]:
    """As typed."""
    return frozenset(_GRAMMAR["words"][name].split())


@cache
def stems(name: str) -> frozenset[str]:
    return frozenset(map(stem, word_list(name)))


@cache
def meanings() -> dict[Phrase, list[Concept]]:
    found = defaultdict(list)
    for concept in CONCEPTS:
        for wording in dict.fromkeys(concept.wordings):
            found[wording].append(concept)
    return {wording: _titled_first(wording, senses) for wording, senses in found.items()}


def _titled_first(wording: Phrase, senses: list[Concept]) -> list[Concept]:
    """Within a table, an entry of this title comes before one that merely goes by it too."""
    tables = [sense.table for sense in senses]
    return sorted(senses, key=lambda sense: (tables.index(sense.table), phrase_of(sense.title) != wording))


@cache
def roles() -> dict[Phrase, tuple[str, str]]:
    """The phrases of the grammar, each with its kind and which one of that kind it is."""
    found = {phrase_of(each): (kind, "") for kind in ("idioms", "joining") for each in listed(_GRAMMAR["words"][kind])}
    for kind in ("intents", "anchors"):
        found |= {phrase_of(each): (kind, name) for name, text in _GRAMMAR[kind].items() for each in listed(text)}
    return found


@cache
def medical_stems() -> frozenset[str]:
    things = (each for concept in CONCEPTS if not concept.is_place for each in (concept, *concept.members))
    return frozenset(word for thing in things for name in thing.names for word in name) - stems("filler") | stems(
        "clinical"
    )


@cache
def spellings() -> frozenset[str]:
    """The words, as typed, that a slip of the keys may be put right to."""
    texts = [f"{each.title} {each.also} {each.lay} {each.has}" for each in CONCEPTS]
    return frozenset(typed_words(" ".join([*texts, *_GRAMMAR["intents"].values()])))
