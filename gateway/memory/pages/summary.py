"""The one page that a clinician reads first."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from fhir_mapping.pages.banner import AT_A_GLANCE
from fhir_mapping.pages.model import Line, heading
from fhir_mapping.pages.panels import panel_of
from fhir_mapping.pages.results import is_abnormal
from fhir_mapping.placement import REPORTED
from fhir_mapping.wearables.reports import SYMPTOMS
from fhir_mapping.wording import clip
from gateway.memory.fitting import Gist, size_of
from gateway.memory.nodes import Sheet
from gateway.memory.pages.demographics import banner, gap_lines, gaps_text, is_withheld
from gateway.memory.pages.listings import lines_of
from gateway.memory.pages.series import latest_versions
from gateway.memory.pages.wearables import symptom_row
from gateway.store.charts import ChartReader
from gateway.store.pages import writing_of
from gateway.store.tables.agents import OPEN_STATUS

SUMMARY = "summary"

_LINE_CHARACTERS = 220


def summary_sheet(chart: ChartReader) -> Sheet:
    def describe() -> Gist:
        return Gist(". ".join(filter(None, ["The patient at a glance", gaps_text(chart)])))

    return Sheet(SUMMARY, chart.name, describe, partial(_lines, chart))


def _lines(chart: ChartReader) -> list[Line]:
    who = [line for line in banner(chart) if line.fact and line.fact.name in AT_A_GLANCE]
    lines = _at_most(700, who, "demographics")
    if gaps := gap_lines(chart):
        lines += [heading("Not pulled: the chart lacks these"), *_at_most(600, gaps, "demographics")]
    if alerts := _open_alerts(chart):
        lines += [heading("Open alerts"), *_at_most(600, alerts, "alerts")]
    if symptoms := _last_symptoms(chart):
        lines += [heading("Last reported by the patient"), *_at_most(500, symptoms, REPORTED)]
    for title, document, find, room in _PARTS:
        if chart.principal.may("read", document):
            is_lacking = is_withheld(gaps, document)
            empty = "Not known: the source did not give these." if is_lacking else "The record lists none."
            found = find(chart, document)
            lines.append(heading(f"{title} (may be incomplete)" if is_lacking and found else title))
            lines += _at_most(room, found or [Line(empty)], document)
    return lines


def _at_most(room: int, lines: list[Line], document: str) -> list[Line]:
    kept: list[Line] = []
    for line in lines:
        short = replace(line, text=clip(line.text, _LINE_CHARACTERS), style="item", cells=(), cites=line.cites[:2])
        if (room := room - size_of(short)) < 0:
            return [*kept, Line(f"{len(lines) - len(kept)} more in {document}/")]
        kept.append(short)
    return kept


def _open_alerts(chart: ChartReader) -> list[Line]:
    waiting = (page for page in chart.authored("alerts") if page.status == OPEN_STATUS["alerts"])
    return [Line(f"{page.priority.capitalize()}: {writing_of(page).title}") for page in waiting]


def _last_symptoms(chart: ChartReader) -> list[Line]:
    return [symptom_row(version) for version in chart.versions(document=REPORTED, section=SYMPTOMS, limit=3)]


def _current(chart: ChartReader, document: str) -> list[Line]:
    return lines_of(chart, chart.versions(document=document, section="current"))


def _latest(chart: ChartReader, document: str) -> list[Line]:
    """What is abnormal comes first, so that it is never what is left out. A dipstick's many lines come last."""

    def rank(line: Line) -> tuple[bool, bool]:
        return not (line.fact and is_abnormal(line.fact.flag)), not line.fact or panel_of(line.fact.name) == "Urine"

    return sorted(lines_of(chart, latest_versions(chart, document)), key=rank)


def _recent(chart: ChartReader, document: str) -> list[Line]:
    found = [versions[0] for _, versions in sorted(chart.newest(document).items())]
    return lines_of(chart, sorted(found, key=lambda version: version.at, reverse=True))


# The characters that each part may take add up to one page.
_PARTS: tuple[tuple[str, str, Callable[[ChartReader, str], list[Line]], int], ...] = (
    ("Allergies", "allergies", _current, 1_800),
    ("Current problems", "problems", _current, 2_750),
    ("Current medications", "medications", _current, 3_600),
    ("Latest vital signs", "vitals", _latest, 1_200),
    ("Latest laboratory results", "labs", _latest, 2_150),
    ("Latest encounter of each kind", "encounters", _recent, 900),
)
