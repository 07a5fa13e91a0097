"""The part of a chart that sources sent: a folder for each document, and in it a page for each section."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from fhir_mapping.exact_json import decode
from fhir_mapping.pages.lines import attachment_lines, headline, observed_text, resource_line
from fhir_mapping.pages.model import Line, heading
from fhir_mapping.placement import RETRACTED, SERIES_DOCUMENTS
from fhir_mapping.wording import counted, slug
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.store.charts import ChartReader, Section
from gateway.store.tables import Version
from gateway.store.versions import citation_of

# In the order in which a clinician would look, each with what one of its resources is called.
RECORD_DOCUMENTS = {
    "problems": ("Problems", "problem"),
    "medications": ("Medications", "entry"),
    "allergies": ("Allergies", "allergy"),
    "labs": ("Laboratory results", "result"),
    "vitals": ("Vital signs", "reading"),
    "encounters": ("Encounters", "encounter"),
    "notes": ("Clinical notes", "note"),
    "reports": ("Reports and specimens", "entry"),
    "procedures": ("Procedures", "procedure"),
    "immunizations": ("Immunizations", "dose"),
    "observations": ("Surveys, history and other observations", "observation"),
    "care": ("Care plans, orders and devices", "entry"),
    "demographics": ("Demographics and contacts", "entry"),
    "other": ("Other resources", "resource"),
    "billing": ("Billing", "entry"),
}
BY_YEAR = ("encounters", "notes")
ROWS_PER_PAGE = 50


def record_folder(chart: ChartReader, document: str) -> Folder:
    title, noun = RECORD_DOCUMENTS[document]

    def describe() -> str:
        sections = [section for section in chart.sections(document) if section.name != RETRACTED]
        newest = [] if document == "billing" else chart.versions(document=document, limit=ROWS_PER_PAGE)
        labels = dict.fromkeys(version.label for version in newest if version.label and version.section != RETRACTED)
        return f"{title}: {_extent(sections, noun)}" + (f". Newest: {'; '.join(labels)}" if labels else "")

    def members() -> list[Node]:
        nodes = [_SectionView(chart, document, section).node() for section in chart.sections(document)]
        return sorted(nodes, key=lambda node: node.name, reverse=document in BY_YEAR)

    return Folder(document, title, describe, members)


def headline_of(chart: ChartReader, version: Version) -> str:
    return headline(decode(version.content), chart.resolver(version.source))


def lines_of(chart: ChartReader, versions: Iterable[Version]) -> list[Line]:
    return [resource_line(decode(v.content), citation_of(v), chart.resolver(v.source)) for v in versions]


@dataclass(frozen=True)
class _SectionView:
    chart: ChartReader
    document: str
    section: Section

    def node(self) -> Node:
        title, name = RECORD_DOCUMENTS[self.document][0], self.section.name
        if name == RETRACTED:
            return self._listing(name, f"{title} withdrawn or entered in error: do not rely on these")
        if self.document in BY_YEAR:
            return Folder(name, f"{title}, {name}", self._describe, lambda: [*map(self._own_sheet, self._rows())])
        if self.document in SERIES_DOCUMENTS:
            label = self._rows(limit=1)[0].label or name
            code = name if re.fullmatch(r"\d{1,7}-\d", name) else _short_hash(name)
            return self._listing(f"{slug(label, 24) or 'test'}-{code}", label)
        return self._listing(name, f"{title}: {name}")

    def _rows(self, limit: int | None = None, offset: int = 0) -> list[Version]:
        return self.chart.versions(document=self.document, section=self.section.name, limit=limit, offset=offset)

    def _describe(self) -> str:
        extent = _extent([self.section], RECORD_DOCUMENTS[self.document][1])
        if self.section.name == RETRACTED:
            return f"Withdrawn or entered in error: {extent}"
        if self.document in SERIES_DOCUMENTS:
            (latest,) = self._rows(limit=1)
            value = observed_text(decode(latest.content), self.chart.resolver(latest.source))
            return f"Latest {value}. {extent}. {latest.label}"
        return f"{extent}. Newest: " + "; ".join(dict.fromkeys(map(self._name, self._rows(limit=20))))

    def _name(self, version: Version) -> str:
        return version.label or headline_of(self.chart, version)

    def _listing(self, name: str, title: str) -> Node:
        """One page, or a folder of pages when there are many rows. The newest come first."""
        if self.section.size <= ROWS_PER_PAGE:
            return Sheet(name, title, self._describe, partial(self._lines, 0))
        starts = range(0, self.section.size, ROWS_PER_PAGE)
        return Folder(name, title, self._describe, lambda: [self._stretch(title, start) for start in starts])

    def _stretch(self, title: str, start: int) -> Sheet:
        def describe() -> str:
            rows = self._rows(ROWS_PER_PAGE, start)
            return _extent([Section("", len(rows), rows[-1].at, rows[0].at)], RECORD_DOCUMENTS[self.document][1])

        number = start // ROWS_PER_PAGE + 1
        return Sheet(f"page-{number}", f"{title}, page {number}", describe, partial(self._lines, start))

    def _lines(self, start: int) -> list[Line]:
        rows = self._rows(ROWS_PER_PAGE, start)
        if self.section.name == RETRACTED:
            return lines_of(self.chart, rows)
        return [line for version in rows for line in self._with_text(version)]

    def _own_sheet(self, version: Version) -> Sheet:
        name = f"{version.at[:10] or 'undated'}-{slug(version.label, 24)}-{_short_hash(version.source + version.id)}"
        lines = self._encounter if version.type == "Encounter" else self._with_text
        title = f"{version.at[:10]} {version.label or version.type}"
        return Sheet(name, title, partial(headline_of, self.chart, version), partial(lines, version))

    def _with_text(self, version: Version) -> list[Line]:
        return [*lines_of(self.chart, [version]), *attachment_lines(decode(version.content), citation_of(version))]

    def _encounter(self, encounter: Version) -> list[Line]:
        during = self.chart.versions(Version.section != RETRACTED, source=encounter.source, encounter=encounter.id)
        lines = lines_of(self.chart, [encounter])
        for document, (title, _) in RECORD_DOCUMENTS.items():
            if document not in ("encounters", "billing") and (rows := [v for v in during if v.document == document]):
                lines += [heading(title), *lines_of(self.chart, rows)]
        return lines


def _extent(sections: list[Section], noun: str) -> str:
    days = sorted({time[:10] for section in sections for time in (section.first, section.last) if time})
    span = f", {days[0]} to {days[-1]}" if len(days) > 1 else f", {days[0]}" if days else ""
    return counted(sum(section.size for section in sections), noun) + span


def _short_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]
