"""One resource of a chart, which is where a citation leads."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlmodel import col, select

from fhir_mapping.errors import NotFound
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.placement import RETRACTED, WEARABLES
from fhir_mapping.wearables.metrics import METRICS
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.memory.pages.listings import lines_of, with_texts
from gateway.store.charts import ChartReader
from gateway.store.store import Store
from gateway.store.tables import Event, Version
from gateway.store.versions import citation_of


@dataclass(frozen=True)
class Revision:
    version: int
    received_at: str
    is_current: bool


@dataclass(frozen=True)
class Resource:
    citation: Citation
    document: str
    section: str
    is_current: bool
    is_retracted: bool
    lines: list[Line]
    revisions: list[Revision]
    fhir: Json


def show_resource(store: Store, principal: Principal, chart_id: str, cited: Citation) -> Resource:
    """With no source, any will do. Version 0 is the current one."""
    with store.read_chart(principal, chart_id, "", page=cited.reference) as chart:
        versions = versions_of(chart, cited)
        wanted = (each for each in versions if each.number == cited.version or (each.current and not cited.version))
        if not (shown := next(wanted, None)):
            raise NotFound(cited.reference, "this chart does not hold it")
        own = [each for each in versions if each.source == shown.source]
        times = select(Event.id, Event.at).where(col(Event.id).in_([each.event for each in own]))
        received = dict(chart.session.exec(times).all())
        return Resource(
            *(citation_of(shown), shown.document, shown.section, shown.current, shown.section == RETRACTED),
            lines=cited_lines(chart, [shown]) if shown.document == WEARABLES else with_texts(chart, [shown]),
            revisions=[Revision(each.number, received[each.event], each.current) for each in own],
            fhir=decode(shown.content),
        )


def versions_of(chart: ChartReader, cited: Citation) -> list[Version]:
    """All that the chart holds and its reader may see, newest first."""
    query = select(Version).filter_by(id=one_line(cited.id), type=one_line(cited.type))
    query = query.filter_by(source=one_line(cited.source)) if cited.source else query
    records = {record.id for record in chart.records}
    found = chart.session.exec(query.order_by(col(Version.number).desc(), Version.source))
    return [each for each in found if each.record in records and chart.principal.may("read", each.document)]


def cited_lines(chart: ChartReader, versions: Sequence[Version]) -> list[Line]:
    """One line for each. A stretch of a sensor's readings is given by its figures, and not sample by sample."""
    pairs = zip(versions, lines_of(chart, versions), strict=True)
    return [_figures(line, version.section) if version.document == WEARABLES else line for version, line in pairs]


def _figures(line: Line, metric: str) -> Line:
    if not line.fact:
        return line
    adds_up = any(name == metric and kind.adds_up for name, kind in METRICS.items())
    shown = (each for each in line.fact.measures if adds_up or each.name != "sum")
    figures = ", ".join(f"{each.name} {each.text}".strip() for each in shown)
    return replace(line, text=f"{line.cells[0]} · {line.fact.name}; {figures}", style="item", cells=())
