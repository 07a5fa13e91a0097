"""The chart by time: a folder for each year, with a page for each encounter or note."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from msgspec.structs import replace
from sqlalchemy import bindparam
from sqlmodel import col, select

from fhir_mapping.exact_json import decode
from fhir_mapping.pages.model import Citation, Line, heading
from fhir_mapping.pages.series import listed
from fhir_mapping.placement import RETRACTED, time_of
from fhir_mapping.wording import clip, counted, short_name, slug
from gateway.memory.documents import RECORD_DOCUMENTS, extent_text, short_hash
from gateway.memory.fitting import Gist, span_of
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.memory.pages.listings import lines_of, text_of
from gateway.store.charts import Between, ChartReader, Group, merged
from gateway.store.tables import Version
from gateway.store.tables.resources import Description
from gateway.store.versions import citation_of

BY_YEAR = "by-year"

_READ_TOGETHER = 16
_DESCRIPTIONS = select(Description).where(col(Description.id).in_(bindparam("ids", expanding=True)))
_OF_AN_ENCOUNTER = [document for document in RECORD_DOCUMENTS if document not in ("encounters", "billing")]


def encounter_years(chart: ChartReader, sections: Sequence[Group]) -> Folder:
    whole = merged(sections)
    gist = Gist("Each encounter with all that was recorded in it, by year", first=whole.first, last=whole.last)

    def years() -> list[Node]:
        groups = chart.groups("encounters", "year", section={section.name for section in sections})
        return [_year(chart, "encounters", year, extent_text(year, "encounters"), _encounter_sheets) for year in groups]

    return Folder(BY_YEAR, "Encounters by year", lambda: gist, lambda: years()[::-1])


def note_years(chart: ChartReader) -> list[Node]:
    by_year = defaultdict(list)
    for section in chart.standing("notes"):
        for year in chart.groups("notes", "year", section=section.name):
            by_year[year.name].append(year._replace(name=section.name))
    years = sorted(by_year.items(), reverse=True)
    return [_year(chart, "notes", merged(some, name), notes_text(some), _note_sheets) for name, some in years]


def notes_text(sections: Sequence[Group]) -> str:
    """Many EHRs send each note twice, so the two forms are not added up."""
    nouns = {"documents": "note", "reports": "report"}
    whole = merged(sections)
    counts = " and ".join(counted(section.size, nouns[section.name]) for section in sections) or "no notes"
    return ", ".join(filter(None, [counts, span_of(whole.first, whole.last)]))


def _year(
    chart: ChartReader,
    document: str,
    year: Group,
    text: str,
    sheets: Callable[[ChartReader, list[Version]], list[Node]],
) -> Folder:
    gist = Gist(text, has_more=True, first=year.first, last=year.last)

    def members() -> list[Node]:
        sections = {section.name for section in chart.standing(document)}
        return sheets(chart, chart.versions(document=document, at=Between(year.first, year.last), section=sections))

    name = year.name or "undated"
    return Folder(name, f"{RECORD_DOCUMENTS[document].title}, {name}", lambda: gist, members)


def _sheet(version: Version, key: Any, remark: Callable[[], str], lines: Callable[[], list[Line]]) -> Sheet:
    day, label = time_of(decode(version.content))[:10] if version.at else "undated", short_name(version.label)

    def describe() -> Gist:
        text = ". ".join(filter(None, [day, remark()]))
        return Gist(text, (label or version.type,), first=version.at, last=version.at, is_one_topic=True)

    return Sheet(f"{slug(f'{day} {label}', 32)}-{short_hash(repr(key))}", f"{day} {label}", describe, lines)


def _encounter_sheets(chart: ChartReader, encounters: list[Version]) -> list[Node]:
    """Finding what belongs to an encounter scans the chart's index, so neighbours share one scan."""

    @cache
    def recorded(batch: int) -> dict[tuple[str, str, str], list[Version]]:
        found, neighbours = defaultdict(list), encounters[batch * _READ_TOGETHER :][:_READ_TOGETHER]
        for version in chart.versions(encounter={each.id for each in neighbours}):
            if version.section != RETRACTED:
                found[version.source, version.encounter, version.document].append(version)
        return found

    def lines(index: int) -> list[Line]:
        encounter = encounters[index]
        found = lines_of(chart, [encounter])
        for document in _OF_AN_ENCOUNTER:
            if rows := recorded(index // _READ_TOGETHER).get((encounter.source, encounter.id, document)):
                layout = _note_lines if document == "notes" else lines_of
                found += [heading(RECORD_DOCUMENTS[document].title), *layout(chart, rows)]
        return listed(found)

    return [
        _sheet(each, (each.source, each.id), partial(_purpose, chart, each), partial(lines, index))
        for index, each in enumerate(encounters)
    ]


def _purpose(chart: ChartReader, encounter: Version) -> str:
    (line,) = lines_of(chart, [encounter])
    reason = line.fact.reason if line.fact else ""
    return encounter.section.capitalize() + (f", for {clip(reason, 80)}" if reason else "")


def _note_sheets(chart: ChartReader, notes: list[Version]) -> list[Node]:
    """A note and the report that repeats it share their second and their encounter, and so their page."""
    together = defaultdict(list)
    for note in sorted(notes, key=lambda note: note.type != "DocumentReference"):
        together[note.at[:19], note.encounter].append(note)
    described = _descriptions(chart, notes)
    return [
        _sheet(some[0], key, partial(_description, described, some), partial(_note_lines, chart, some))
        for key, some in sorted(together.items(), reverse=True)
    ]


def _note_lines(chart: ChartReader, notes: Sequence[Version]) -> list[Line]:
    """Each text once, under the line of its DocumentReference, which also cites the reports that repeat it."""
    notes = sorted(notes, key=lambda note: note.type != "DocumentReference")
    shown: list[tuple[Line, list[Line]]] = []
    for note, line in zip(notes, lines_of(chart, notes), strict=True):
        text = text_of(chart, note)
        same = [index for index, (_, earlier) in enumerate(shown) if text and earlier == text]
        if same and note.type == "DiagnosticReport" and b'"conclusion' not in note.content:
            first = shown[same[0]][0]
            shown[same[0]] = replace(first, cites=first.cites + line.cites), text
        else:
            shown.append((line, text))
    return [each for line, text in shown for each in (line, *text)]


def _descriptions(chart: ChartReader, notes: list[Version]) -> dict[Citation, str]:
    rows = chart.session.connection().execute(_DESCRIPTIONS, {"ids": [note.id for note in notes]})
    return {Citation(row.source, row.type, row.id, row.number): row.text for row in rows}


def _description(described: dict[Citation, str], notes: list[Version]) -> str:
    texts = (described.get(citation_of(note)) for note in notes)
    return next((f"A model's description: {text}" for text in texts if text), "")
