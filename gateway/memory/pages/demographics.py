"""Who the patient is, and what the sources would not give."""

import re
from collections.abc import Sequence
from datetime import date
from functools import partial

from fhir_mapping.exact_json import decode
from fhir_mapping.pages.banner import BORN, DIED, patient_lines
from fhir_mapping.pages.model import Line
from fhir_mapping.placement import DOCUMENT_OF_TYPE, NOT_PULLED, SERIES_DOCUMENTS
from fhir_mapping.times import instant
from gateway.memory.fitting import Gist
from gateway.memory.nodes import Sheet
from gateway.store.charts import ChartReader
from gateway.store.tables import Version
from gateway.store.versions import citation_of


def patient_sheet(chart: ChartReader) -> Sheet:
    def describe() -> Gist:
        return Gist("The patient", tuple(dict.fromkeys(line.fact.name for line in banner(chart) if line.fact)))

    return Sheet("patient", chart.name, describe, partial(banner, chart))


def banner(chart: ChartReader) -> list[Line]:
    """The record that founded the chart speaks first."""
    patients = chart.versions(document="demographics", section="patient")
    patients.sort(key=lambda version: version.record != chart.id)
    return patient_lines([(decode(each.content), citation_of(each), chart.resolver(each.source)) for each in patients])


def birth_date(chart: ChartReader) -> date | None:
    return next((born.date() for born in map(instant, _stated(chart, BORN)) if born), None)


def death_text(chart: ChartReader) -> str:
    days = (when.partition(" ")[0] if when[0].isdigit() else when for when in _stated(chart, DIED))
    return next((f"The patient has died ({day})" for day in days), "")


def _stated(chart: ChartReader, title: str) -> list[str]:
    return [line.fact.measures[0].text for line in banner(chart) if line.fact and line.fact.name == title]


def gaps_sheet(chart: ChartReader) -> Sheet:
    def lines() -> list[Line]:
        return gap_lines(chart) or [Line("Nothing was withheld.", tuple(map(citation_of, _gap_lists(chart))))]

    return Sheet(
        NOT_PULLED, "What the sources withheld", lambda: Gist(gaps_text(chart) or "Nothing was withheld"), lines
    )


def gap_lines(chart: ChartReader) -> list[Line]:
    return [
        Line(f"{gap['valueString']} (from {version.source})", (citation_of(version),))
        for version in _gap_lists(chart)
        for gap in _extensions(version)
        if isinstance(gap, dict) and "valueString" in gap
    ]


def gaps_text(chart: ChartReader) -> str:
    gaps = "; ".join(line.text for line in gap_lines(chart))
    return gaps and f"The chart is incomplete. Not pulled: {gaps}"


def is_withheld(gaps: Sequence[Line], document: str) -> bool:
    """A gap reads `Type, Type: why`. When a whole pull failed, it reads `Anything new: why`."""
    own = "observations" if document in SERIES_DOCUMENTS else document
    named = [re.findall(r"\b[A-Z]\w+", gap.text.partition(": ")[0]) for gap in gaps]
    return any(own in map(DOCUMENT_OF_TYPE.get, types) or "Anything" in types for types in named)


def _extensions(version: Version) -> list[object]:
    extensions = decode(version.content).get("extension")
    return extensions if isinstance(extensions, list) else []


def _gap_lists(chart: ChartReader) -> list[Version]:
    has_any = any(section.name == NOT_PULLED for section in chart.sections("demographics"))
    return chart.versions(document="demographics", section=NOT_PULLED) if has_any else []
