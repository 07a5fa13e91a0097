"""Finding charts: the list of them, and the one that a name given by a user means."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import count, takewhile

from sqlalchemy import union
from sqlmodel import Session, col, select

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.charts import chart_name
from gateway.store.store import Store
from gateway.store.tables import Identifier, Record, Version

CHARTS_PER_FOLDER = 40
"""More than this are split into groups by the first digits of their ids."""
_DEEPEST_GROUP = 8


class NoOneChart(ChartgateError):
    """A name that fits no chart, or several."""


@dataclass(frozen=True)
class Listing:
    id: str
    path: str
    name: str
    birth_date: str
    identifiers: list[dict[str, str]]


def chart_path(chart: str) -> str:
    """A path that always reads the chart, whichever group it is listed in."""
    return f"/patients/{chart}"


def list_charts(store: Store, principal: Principal) -> list[Listing]:
    with store.read(principal, "demographics", page="/patients") as session:
        found = listings(session)
    sizes = Counter(chart.id[:length] for chart in found for length in range(_DEEPEST_GROUP))
    return [replace(chart, path=_grouped_path(chart.id, sizes)) for chart in found]


def group_name(prefix: str) -> str:
    return f"ids-{prefix}"


def _grouped_path(chart: str, sizes: Counter[str]) -> str:
    crowded = takewhile(lambda length: sizes[chart[:length]] > CHARTS_PER_FOLDER, count())
    return "/".join(["/patients", *(group_name(chart[: length + 1]) for length in crowded), chart])


def listings(session: Session, prefix: str = "") -> list[Listing]:
    """The charts whose ids start with `prefix`, by name."""
    in_range = col(Record.chart).between(*id_range(prefix))
    records, numbers = defaultdict(list), defaultdict[str, list[dict[str, str]]](list)
    for record in session.exec(select(Record).where(in_range)):
        records[record.chart].append(record)
    query = select(Record.chart, Identifier.system, Identifier.value).where(Identifier.record == Record.id, in_range)
    for chart, system, value in session.exec(query.distinct().order_by(Identifier.system, Identifier.value)):
        numbers[chart].append({"system": system, "value": value})
    found = [
        Listing(chart, chart_path(chart), chart_name(members), max(r.birth_date for r in members), numbers[chart])
        for chart, members in records.items()
    ]
    return sorted(found, key=lambda listing: (listing.name.casefold(), listing.id))


def id_range(prefix: str) -> tuple[str, str]:
    return prefix.ljust(16, "0"), prefix.ljust(16, "f")


def find_chart(store: Store, patient: str) -> str:
    """`patient` is a chart id, a source's Patient id or an identifier's value. Only the chart's id is given away."""
    return find_record(store, patient).chart


def find_record(store: Store, patient: str) -> Record:
    """The record that is named, for what must stay with it if a merge is undone. Of several, the chart's first."""
    patient = one_line(patient)
    records = union(
        select(Record.id).where(Record.id == patient),
        select(Identifier.record).where(Identifier.value == patient),
        select(Version.record).where(Version.id == patient.removeprefix("Patient/"), Version.type == "Patient"),
    )
    with store.database.snapshot() as session:
        found = session.exec(select(Record).where(col(Record.id).in_(records))).all()
    if not (charts := sorted({record.chart for record in found})):
        raise NoOneChart(patient, "no chart has this id or identifier", "`chartgate patients` lists them")
    if len(charts) > 1:
        raise NoOneChart(patient, f"this is ambiguous: it fits charts {', '.join(charts)}", "give the chart's id")
    return min(found, key=lambda record: (record.id != record.chart, record.id))
