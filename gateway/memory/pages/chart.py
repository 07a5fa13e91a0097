"""One chart as a folder: its summary, what agents have written, and the record."""

from functools import partial

from msgspec.structs import replace

from fhir_mapping.pages.model import Fact, Line, paragraph
from fhir_mapping.pages.series import listed
from fhir_mapping.pages.values import time_text
from fhir_mapping.wording import counted
from gateway.memory.documents import AUTHORED_DOCUMENTS, EARLIER_VERSIONS, RECORD_DOCUMENTS
from gateway.memory.fitting import Gist
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.memory.pages.record import record_folder
from gateway.memory.pages.summary import SUMMARY, summary_sheet
from gateway.store.charts import ChartReader
from gateway.store.pages import writing_of
from gateway.store.tables import AuthoredPage
from gateway.store.tables.agents import OPEN_STATUS


def chart_folder(chart: ChartReader) -> Folder:
    def members() -> list[Node]:
        written = {document for document in chart.document_versions() if chart.principal.may("read", document)}
        nodes: list[Node] = [_authored_folder(chart, name) for name in AUTHORED_DOCUMENTS if name in written]
        nodes += [record_folder(chart, document) for document in RECORD_DOCUMENTS if document in written]
        return [summary_sheet(chart), *nodes] if chart.principal.may("read", SUMMARY) else nodes

    capacity = 1 + len(AUTHORED_DOCUMENTS) + len(RECORD_DOCUMENTS)
    return Folder(chart.id, chart.name, partial(Gist, chart.name), members, capacity)


def authored_lines(page: AuthoredPage) -> list[Line]:
    byline = f"{page.status.capitalize()}, {page.priority}. Version {page.number}, by {page.writer}"
    # A reviewer must see the text that would be filed, and not cells that an agent could fill with something else.
    return [paragraph(f"{byline}, {time_text(page.at)}."), *listed(writing_of(page).lines)]


def _authored_folder(chart: ChartReader, document: str) -> Folder:
    title, noun = AUTHORED_DOCUMENTS[document]

    def describe() -> Gist:
        pages = chart.authored(document)
        waiting = [writing_of(page).title for page in pages if page.status == OPEN_STATUS.get(document)]
        return Gist(f"{title}: {counted(len(pages), noun)}" + (f". Open: {'; '.join(waiting)}" if waiting else ""))

    def members() -> list[Node]:
        nodes: list[Node] = [_authored_sheet(page) for page in chart.authored(document)]
        if earlier := [_authored_sheet(page) for page in chart.authored(document, current=False)]:
            gist = Gist(f"{counted(len(earlier), 'earlier version')}, since replaced")
            nodes.append(Folder(EARLIER_VERSIONS, f"{title}: earlier versions", lambda: gist, lambda: earlier))
        return nodes

    return Folder(document, title, describe, members)


def _authored_sheet(page: AuthoredPage) -> Sheet:
    title = writing_of(page).title if page.current else f"Replaced: {writing_of(page).title}"
    text = f"{page.status}, {page.priority}, {time_text(page.at)}"
    gist = Gist(text, (title,), first=page.at, last=page.at, is_one_topic=True)
    name = page.id if page.current else f"{page.id}-v{page.number}"
    byline, *body = authored_lines(page)
    fact = Fact(title, page.at, has_ended=page.status != OPEN_STATUS.get(page.document, page.status))
    return Sheet(
        name, title, lambda: gist, lambda: [replace(byline, fact=fact), *(replace(each, fact=None) for each in body)]
    )
