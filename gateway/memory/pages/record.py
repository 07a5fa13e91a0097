"""The part of a chart that sources sent: a folder for each document."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from fhir_mapping.pages.model import Line
from fhir_mapping.placement import NOT_PULLED, REPORTED, RETRACTED, SERIES_DOCUMENTS, WEARABLES
from fhir_mapping.wording import clip, counted
from gateway.memory.documents import EARLIER_VERSIONS, RECORD_DOCUMENTS, extent_text
from gateway.memory.fitting import Gist, span_of
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.memory.pages.demographics import death_text, gaps_sheet, patient_sheet
from gateway.memory.pages.listings import Listing, with_texts
from gateway.memory.pages.sections import SectionView
from gateway.memory.pages.series import abnormal_lines, series_nodes, warning_text
from gateway.memory.pages.wearables import symptom_nodes, wearables_folder
from gateway.memory.pages.years import encounter_years, note_years, notes_text
from gateway.store.charts import ChartReader, Group, merged
from gateway.store.tables import Version

_ONE_SECTION = ("procedures", "immunizations")
_NAMES_CHARACTERS = 120


def record_folder(chart: ChartReader, document: str) -> Folder:
    if document == WEARABLES:
        return wearables_folder(chart)

    def members() -> list[Node]:
        return [*_standing_nodes(chart, document), *_retracted(chart, document), *_earlier(chart, document)]

    # Room for the two pages above, so that a correction does not split the folder.
    return Folder(document, RECORD_DOCUMENTS[document].title, partial(_gist, chart, document), members, capacity=20)


def _gist(chart: ChartReader, document: str) -> Gist:
    sections = chart.standing(document)
    whole, text = merged(sections), f"{RECORD_DOCUMENTS[document].title}: {_contents(document, sections)}"
    if current := next((section for section in sections if section.name == "current"), None):
        text += f". Current: {clip('; '.join(SectionView(chart, document, current).names()), _NAMES_CHARACTERS)}"
    if document == "demographics" and (death := death_text(chart)):
        text += f". {death}"
    warning = warning_text(abnormal_lines(chart, document)) if document in SERIES_DOCUMENTS else ""
    return Gist(text, (), True, whole.first, whole.last, clip(warning, 400))


def _contents(document: str, sections: list[Group]) -> str:
    whole = merged(sections)
    if document == "notes":
        return notes_text(sections)
    if document in SERIES_DOCUMENTS:
        return f"{counted(len(sections), 'kind')}, {extent_text(whole, document)}"
    if not sections or document in (*_ONE_SECTION, "billing", "demographics", REPORTED):
        return extent_text(whole, document)
    counts = [f"{section.name.replace('-', ' ')} {section.size:,}" for section in sections]
    return "; ".join(filter(None, [", ".join(counts), span_of(whole.first, whole.last)]))


def _standing_nodes(chart: ChartReader, document: str) -> list[Node]:
    sections = chart.standing(document)
    if document in SERIES_DOCUMENTS:
        return series_nodes(chart, document)
    if document == "notes":
        return note_years(chart)
    if document == REPORTED:
        return symptom_nodes(chart)
    if document in _ONE_SECTION:
        return [node for section in sections for node in SectionView(chart, document, section).by_name()]
    nodes = [_section_node(chart, document, section) for section in sections]
    return [*nodes, encounter_years(chart, sections)] if document == "encounters" and sections else nodes


def _section_node(chart: ChartReader, document: str, section: Group) -> Node:
    if section.name == NOT_PULLED:
        return gaps_sheet(chart)
    return patient_sheet(chart) if section.name == "patient" else SectionView(chart, document, section).node()


def _retracted(chart: ChartReader, document: str) -> list[Node]:
    title = f"{RECORD_DOCUMENTS[document].title} withdrawn, deleted or entered in error: do not rely on these"
    return [
        Listing(chart, document, section, {"section": RETRACTED}, _void_lines).node(
            RETRACTED, title, partial(Gist, f"Withdrawn, deleted or entered in error: {extent_text(section, document)}")
        )
        for section in chart.sections(document)
        if section.name == RETRACTED
    ]


def _earlier(chart: ChartReader, document: str) -> list[Node]:
    if document not in chart.revised_documents:
        return []
    title = f"{RECORD_DOCUMENTS[document].title}: earlier versions, since replaced"
    gist = Gist("What was said before it was corrected or updated")
    return [Sheet(EARLIER_VERSIONS, title, lambda: gist, lambda: _void_lines(chart, chart.replaced(document)))]


def _void_lines(chart: ChartReader, versions: Sequence[Version]) -> list[Line]:
    """Marked one by one, since grep shows a line without its page's title. They state no facts."""
    mark = "Withdrawn" if versions and versions[0].current else "Replaced"
    lines = with_texts(chart, versions)
    return [replace(line, text=f"{mark}: {line.text}", fact=None) if line.cites else line for line in lines]
