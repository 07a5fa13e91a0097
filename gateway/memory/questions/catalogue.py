"""The names in a chart, as far as its manifests have been read."""

import re
from collections.abc import Iterator

from fhir_mapping.pages.model import Entry, Manifest
from fhir_mapping.placement import NOT_PULLED, REPORTED, RETRACTED
from gateway.memory.documents import EARLIER_VERSIONS
from gateway.memory.pages.years import BY_YEAR
from gateway.memory.questions.matching import Label
from gateway.memory.questions.shelves import Pool
from gateway.memory.questions.vocabulary import QUOTED, Concept
from gateway.memory.questions.words import Phrase, phrase_of
from gateway.memory.traversal import Reading

_NEVER_EVIDENCE = {RETRACTED, EARLIER_VERSIONS, BY_YEAR, NOT_PULLED}
_LOINC = re.compile(r"-(\d{1,7}-\d)(?:\.md|/)$")
# A laboratory's own short names end up here, and only their codes, which are in the file names, explain them.
_UNSHELVED = "other-tests/"


def entries_towards(reading: Reading, manifest: Manifest, pool: Pool) -> Iterator[Entry]:
    """The entries that lead to one of the shelves, or lie on it."""
    inside = [name.removesuffix(".md") for name in reading.inside(manifest.path)]
    shelves = [shelf.removesuffix(".md").split("/") for shelf in pool]
    for entry in manifest.entries:
        path = [*inside, entry.name.removesuffix(".md").rstrip("/")]
        if path[-1] not in _NEVER_EVIDENCE and any(path[: len(shelf)] == shelf[: len(path)] for shelf in shelves):
            yield entry


class Catalogue:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._surveyed: dict[Pool, list[Label]] = {}

    def labels(self, pool: Pool) -> list[Label]:
        if pool not in self._surveyed:
            self._surveyed[pool] = list(dict.fromkeys(self._survey(pool)))
        return self._surveyed[pool]

    def quotable(self) -> dict[Phrase, Concept]:
        """Each name seen so far, as the subject of a question that gives it word for word."""
        found: dict[Phrase, Concept] = {}
        for pool, labels in self._surveyed.items():
            for label in labels:
                if label.document not in ("encounters", "notes", "demographics", REPORTED):
                    shelves = label.document if label.document == "medications" else ", ".join(pool)
                    found.setdefault(phrase_of(label.text), Concept(label.text, QUOTED, shelves=shelves))
        return found

    def _survey(self, pool: Pool) -> list[Label]:
        """Goes only as deep as the manifests leave names unsaid."""
        found: list[Label] = []

        def choose(manifest: Manifest) -> Iterator[Entry]:
            for entry in entries_towards(self._reading, manifest, pool):
                code = _LOINC.search(entry.name)
                found.extend(
                    Label(topic, self._document(manifest.path), code[1] if code else "") for topic in entry.topics
                )
                if entry.has_more or entry.name == _UNSHELVED:
                    yield entry

        for page in self._reading.walk(choose):
            found.extend(Label(line.fact.name, self._document(page.path)) for line in page.lines if line.fact)
        return found

    def _document(self, path: str) -> str:
        return self._reading.inside(path)[0]
