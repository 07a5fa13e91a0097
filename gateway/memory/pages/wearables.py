"""What comes from the patient, as pages: a table of days for each metric and month, and a table of symptoms."""

from collections.abc import Sequence
from functools import partial

from fhir_mapping.exact_json import decode
from fhir_mapping.pages.model import Fact, Line, paragraph
from fhir_mapping.pages.values import time_text
from fhir_mapping.placement import REPORTED, WEARABLES
from fhir_mapping.wearables.metrics import METRICS, Metric, rounded
from fhir_mapping.wearables.reports import SYMPTOMS, symptom_in
from fhir_mapping.wording import clip, counted, slug
from gateway.memory.documents import RECORD_DOCUMENTS, extent_text
from gateway.memory.fitting import Gist, span_of
from gateway.memory.nodes import Folder, Node, Sheet
from gateway.memory.pages.listings import Listing
from gateway.memory.wearable_days import Day, days_between, months
from gateway.store.charts import ChartReader, Group, merged
from gateway.store.tables import Version
from gateway.store.versions import citation_of

_CAUTION = "From the patient's own devices, not measured by a clinician. A day without readings has no row."
_CITES_PER_DAY = 4


def wearables_folder(chart: ChartReader) -> Folder:
    title = RECORD_DOCUMENTS[WEARABLES].title

    def held() -> dict[Metric, Group]:
        sections = {section.name: section for section in chart.sections(WEARABLES)}
        return {metric: sections[metric] for metric in METRICS if metric in sections}

    def describe() -> Gist:
        whole, names = merged(list(held().values())), ", ".join(metric.replace("_", " ") for metric in held())
        return Gist(f"{title}, {span_of(whole.first, whole.last)}: {names}", (), True, whole.first, whole.last)

    return Folder(WEARABLES, title, describe, lambda: [_metric_folder(chart, *each) for each in held().items()])


def symptom_nodes(chart: ChartReader) -> list[Node]:
    def node(section: Group) -> Node:
        gist = Gist(extent_text(section, REPORTED), has_more=True, first=section.first, last=section.last)
        listing = Listing(chart, REPORTED, section, {"section": SYMPTOMS}, _symptom_lines)
        return listing.node(SYMPTOMS, RECORD_DOCUMENTS[REPORTED].title, lambda: gist)

    return [node(section) for section in chart.sections(REPORTED) if section.name == SYMPTOMS]


def _metric_folder(chart: ChartReader, metric: Metric, section: Group) -> Folder:
    name, topics = f"{METRICS[metric].name} by wearable", (METRICS[metric].name,)

    def describe() -> Gist:
        (latest,) = days_between(chart, metric, section.last, section.last)
        extent = f"{counted(merged(months(chart, metric)).size, 'day')}, {span_of(section.first, section.last)}"
        text = f"{extent}. Latest day: {_said(latest)}"
        return Gist(text, topics, first=section.first, last=section.last, is_one_topic=True)

    def sheet(month: Group) -> Node:
        gist = Gist(counted(month.size, "day"), topics, first=month.first, last=month.last, is_one_topic=True)
        return Sheet(month.name, f"{name}, {month.name}", lambda: gist, partial(_month_lines, chart, metric, month))

    return Folder(slug(metric), name, describe, lambda: [sheet(month) for month in months(chart, metric)])


def _month_lines(chart: ChartReader, metric: Metric, month: Group) -> list[Line]:
    unit = _unit(metric)
    figures = (f"Total ({unit})",) if METRICS[metric].adds_up else (f"Low ({unit})", "Mean", "High")
    columns = ("Day", *figures, "Readings", "Poor signal, left out", "Devices")
    rows = [_day_row(day) for day in days_between(chart, metric, month.first, month.last)]
    return [paragraph(_CAUTION), Line(", ".join(columns), style="columns", cells=columns), *rows]


def _day_row(day: Day) -> Line:
    figures = day.figures()
    if figures is None:
        values = [""] * (1 if METRICS[day.metric].adds_up else 3)
    elif figures.total is None:
        values = [str(rounded(value, 1)) for value in (figures.low, figures.mean, figures.high)]
    else:
        values = [f"{figures.total:,}"]
    good = figures.count if figures else 0
    poor = sum(stretch.size for stretch in day.stretches) - good
    devices = clip("; ".join(sorted({stretch.device for stretch in day.stretches})), 120)
    cells = (str(day.date), *values, f"{good:,}", f"{poor:,}" if poor else "", devices)
    fact = Fact(METRICS[day.metric].name, str(day.date), happened=figures is not None)
    cites = tuple(day.stretches.values())[:_CITES_PER_DAY]
    return Line(f"{day.date} · {fact.name} by wearable: {_said(day)}", cites, "row", cells, fact)


def _said(day: Day) -> str:
    if not (figures := day.figures()):
        return "no reading had a good signal"
    if figures.total is not None:
        return f"{figures.total:,} {_unit(day.metric)}"
    low, mean, high = (rounded(value, 1) for value in (figures.low, figures.mean, figures.high))
    return f"{low} {_unit(day.metric)}" if low == high else f"mean {mean} {_unit(day.metric)}, from {low} to {high}"


def _unit(metric: Metric) -> str:
    return METRICS[metric].unit.strip("{}")


def _symptom_lines(_: ChartReader, versions: Sequence[Version]) -> list[Line]:
    columns = ("When", "In the patient's words", "Severity, 0 to 10")
    return [Line(", ".join(columns), style="columns", cells=columns), *map(symptom_row, versions)]


def symptom_row(version: Version) -> Line:
    symptom = symptom_in(decode(version.content))
    when, severity = time_text(symptom.at.isoformat()), "not given" if symptom.severity is None else symptom.severity
    text = f"{when} · The patient reported: {symptom.text}; severity {severity}"
    fact = Fact(symptom.text, symptom.at.isoformat())
    return Line(text, (citation_of(version),), "row", (when, symptom.text, str(severity)), fact)
