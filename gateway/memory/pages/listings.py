"""Resources that are read together: one page, or a folder of pages by time when they are many."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fhir_mapping.exact_json import Json, decode
from fhir_mapping.pages.attachments import attachment_lines
from fhir_mapping.pages.lines import resource_line
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.pages.series import listed
from gateway.memory.documents import extent_text
from gateway.memory.fitting import Gist, span_of
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.store.charts import Between, ChartReader, Group, Wanted
from gateway.store.tables import Version
from gateway.store.versions import citation_of

ROWS_PER_PAGE = 40

Layout = Callable[[ChartReader, Sequence[Version]], list[Line]]


def lines_of(chart: ChartReader, versions: Sequence[Version]) -> list[Line]:
    """One line for each."""
    cited = [(citation_of(version), version) for version in versions]
    resources = {citation: decode(version.content) for citation, version in cited if citation not in chart.lines}
    _load_drugs(chart, resources)
    for citation, resource in resources.items():
        chart.lines[citation] = resource_line(resource, citation, chart.resolver(citation.source))
    return [chart.lines[citation] for citation, _ in cited]


def text_of(chart: ChartReader, version: Version) -> list[Line]:
    if (citation := citation_of(version)) not in chart.texts:
        chart.texts[citation] = attachment_lines(decode(version.content), chart.resolver(version.source))
    return chart.texts[citation]


def with_texts(chart: ChartReader, versions: Sequence[Version]) -> list[Line]:
    """Each line, and below it the text of what is attached."""
    pairs = zip(versions, listed(lines_of(chart, versions)), strict=True)
    return [
        each for version, line in pairs for each in (line, *(text_of(chart, version) if _has_text(version) else ()))
    ]


@dataclass(frozen=True)
class Listing:
    chart: ChartReader
    document: str
    group: Group
    columns: dict[str, Wanted]
    layout: Layout = with_texts
    conditions: tuple[Any, ...] = ()

    def node(self, name: str, title: str, describe: Callable[[], Gist]) -> Node:
        if self.group.size <= ROWS_PER_PAGE:
            return Sheet(name, title, describe, self._lines)
        return Folder(name, title, describe, partial(self._pages, title))

    def _lines(self, **narrower: Wanted) -> list[Line]:
        columns = self.columns | narrower
        return self.layout(
            self.chart, self.chart.versions(*self.conditions, document=self.document, limit=None, **columns)
        )

    def _pages(self, title: str) -> list[Node]:
        """Newest first, but numbered from the oldest, so that a new result changes only the last page."""
        times = self.chart.times(self.document, *self.conditions, **self.columns)
        return [self._page(title, number, stretch) for number, stretch in enumerate(_stretches(times), 1)][::-1]

    def _page(self, title: str, number: int, stretch: Group) -> Node:
        gist = Gist(extent_text(stretch, self.document), has_more=True, first=stretch.first, last=stretch.last)
        lines = partial(self._lines, at=Between(stretch.first, stretch.last))
        return Sheet(f"page-{number}", f"{title}, {span_of(stretch.first, stretch.last)}", lambda: gist, lines)


def _stretches(times: list[str]) -> Iterator[Group]:
    """What happened at one moment stays on one page."""
    start = 0
    while start < len(times):
        end = min(start + ROWS_PER_PAGE, len(times))
        while end < len(times) and times[end] == times[end - 1]:
            end += 1
        yield Group("", end - start, times[start], times[end - 1])
        start = end


def _has_text(version: Version) -> bool:
    return b'"contentType"' in version.content or version.type in ("DocumentReference", "DiagnosticReport")


def _load_drugs(chart: ChartReader, resources: dict[Citation, Json]) -> None:
    """Each order may point to a Medication of its own, and fetching those one by one is slow."""
    references = defaultdict(list)
    for citation, resource in resources.items():
        if isinstance(drug := resource.get("medicationReference"), dict):
            references[citation.source].append(str(drug.get("reference", "")))
    for source, some in references.items():
        chart.referents.load(source, some)
