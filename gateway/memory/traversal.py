"""The one walk down the manifests. What chooses the branches is up to the caller."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from posixpath import dirname, join

from fhir_mapping.pages.markdown import markdown
from fhir_mapping.pages.model import Entry, Manifest, Page
from gateway.memory.pages.chart import chart_folder
from gateway.memory.tree import render
from gateway.store.charts import ChartReader
from gateway.store.directory import chart_path

Read = Callable[[str], Page | Manifest]
Choose = Callable[[Manifest], Iterable[Entry]]


def walk(read: Read, path: str, choose: Choose) -> Iterator[Page]:
    """Reads only as far as its caller goes on asking."""
    node = read(path)
    if isinstance(node, Manifest):
        for entry in choose(node):
            yield from walk(read, join(path, entry.name.rstrip("/")), choose)
        return
    yield node
    if node.continued_in:
        yield from walk(read, join(dirname(path), node.continued_in), choose)


def by_name(document: str, words: Sequence[str]) -> Choose:
    """Enter the document, then whatever has one of the words in its name, and read all that is below that."""

    def choose(manifest: Manifest) -> list[Entry]:
        _, is_inside, below = manifest.path.partition(f"/{document}")
        if not is_inside:
            return [entry for entry in manifest.entries if entry.name == f"{document}/"]
        return [entry for entry in manifest.entries if entry.is_part or any(w in below + entry.name for w in words)]

    return choose


class _BudgetSpent(Exception):
    pass


class Reading:
    """The walks that one question takes through one chart: what they read, in order, and how much that was."""

    def __init__(self, chart: ChartReader) -> None:
        self._budget = 0
        self.characters = 0
        self.is_cut_short = False
        self._root = chart_path(chart.id)
        self._folder = chart_folder(chart)
        self._seen: dict[str, Page | Manifest] = {}

    @property
    def trace(self) -> list[str]:
        return list(self._seen)

    def allow(self, characters: int) -> None:
        """Set the budget to this much more than has been read."""
        self._budget, self.is_cut_short = self.characters + characters, False

    def walk(self, choose: Choose) -> Iterator[Page]:
        """Ends early when the budget is spent. What an earlier walk has read costs nothing more."""
        with suppress(_BudgetSpent):
            yield from walk(self._read, self._root, choose)

    def inside(self, path: str) -> list[str]:
        """The names that lead from the chart to `path`."""
        return path.removeprefix(self._root).split("/")[1:]

    def _read(self, path: str) -> Page | Manifest:
        if path not in self._seen:
            if self.characters >= self._budget:
                self.is_cut_short = True
                raise _BudgetSpent
            node = self._seen[path] = render(self._folder, self.inside(path), path)
            self.characters += len(markdown(node))
        return self._seen[path]
