"""One resource of a chart, which is where a citation leads."""

from dataclasses import dataclass

from sqlmodel import col, select

from fhir_mapping.errors import NotFound
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.placement import RETRACTED
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.memory.listings import with_texts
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
            lines=with_texts(chart, [shown]),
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
