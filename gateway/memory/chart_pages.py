"""One chart as a folder: its summary, what agents have written, and the record."""

from functools import partial

from fhir_mapping.pages.model import Line, heading, paragraph
from fhir_mapping.pages.values import time_text
from fhir_mapping.wording import counted
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.memory.record_pages import RECORD_DOCUMENTS, headline_of, lines_of, record_folder
from gateway.store.charts import ChartReader
from gateway.store.pages import OPEN_STATUS, writing_of
from gateway.store.tables import AuthoredPage
from gateway.store.versions import citation_of

AUTHORED_DOCUMENTS = {
    "alerts": ("Alerts", "alert"),
    "escalations": ("Escalations to clinicians", "escalation"),
    "drafts": ("Notes drafted by agents", "note"),
}
SUMMARY = "summary"


def chart_folder(chart: ChartReader) -> Folder:
    def members() -> list[Node]:
        written = {document for document in chart.document_versions() if chart.principal.may("read", document)}
        nodes: list[Node] = [_authored_folder(chart, name) for name in AUTHORED_DOCUMENTS if name in written]
        nodes += [record_folder(chart, document) for document in RECORD_DOCUMENTS if document in written]
        return [_summary(chart), *nodes] if chart.principal.may("read", SUMMARY) else nodes

    return Folder(chart.id, chart.name, lambda: chart.name, members)


def authored_lines(page: AuthoredPage) -> list[Line]:
    byline = f"{page.status.capitalize()}, {page.priority}. Version {page.number}, by {page.writer}"
    return [paragraph(f"{byline}, {time_text(page.at)}."), *writing_of(page).lines]


def _summary(chart: ChartReader) -> Sheet:
    def lines() -> list[Line]:
        found = lines_of(chart, chart.versions(document="demographics", section="patient"))
        for document in ("allergies", "problems", "medications"):
            current = chart.versions(document=document, section="current")
            listed = [Line(headline_of(chart, version), (citation_of(version),)) for version in current]
            found += [heading(f"Current {document}"), *(listed or [Line("The record lists none.")])]
        return found

    return Sheet(SUMMARY, chart.name, lambda: "Who the patient is; current allergies, problems and medications", lines)


def _authored_folder(chart: ChartReader, document: str) -> Folder:
    title, noun = AUTHORED_DOCUMENTS[document]

    def describe() -> str:
        pages = chart.authored(document)
        waiting = [writing_of(page).title for page in pages if page.status == OPEN_STATUS.get(document)]
        return f"{title}: {counted(len(pages), noun)}" + (f". Open: {'; '.join(waiting)}" if waiting else "")

    return Folder(document, title, describe, lambda: [_authored_sheet(page) for page in chart.authored(document)])


def _authored_sheet(page: AuthoredPage) -> Sheet:
    title = writing_of(page).title
    description = f"{time_text(page.at)} · {page.status}, {page.priority}: {title}"
    return Sheet(page.id, title, lambda: description, partial(authored_lines, page))
