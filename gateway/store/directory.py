"""Finding charts: the list of them, and the one that a name given by a user means."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import count, takewhile

from sqlalchemy import ColumnElement, func, or_, union
from sqlmodel import Session, col, select

from fhir_mapping.errors import NotFound
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal, Refused, authorise
from gateway.access.roles import Action
from gateway.store.charts import chart_name
from gateway.store.slices import Slice, Window
from gateway.store.store import Store
from gateway.store.tables import Identifier, Record, Version

CHARTS_PER_FOLDER = 40
"""More than this are split into groups by the first digits of their ids."""
_DEEPEST_GROUP = 8


class NoOneChart(NotFound):
    """A name that fits no chart, or several."""


@dataclass(frozen=True)
class Listing:
    id: str
    path: str
    name: str
    birth_date: str
    identifiers: list[dict[str, str]]


@dataclass(frozen=True)
class Who:
    """Enough to tell one patient from another."""

    id: str
    name: str
    birth_date: str
    record_numbers: list[str]
    """Never a social security, licence or passport number."""


def chart_path(chart: str) -> str:
    """A path that always reads the chart, whichever group it is listed in."""
    return f"/patients/{chart}"


def list_charts(store: Store, principal: Principal) -> list[Listing]:
    with store.read(principal, "demographics", page="/patients") as session:
        found = listings(session)
    sizes = Counter(chart.id[:length] for chart in found for length in range(_DEEPEST_GROUP))
    return [replace(chart, path=_grouped_path(chart.id, sizes)) for chart in found]


def search_charts(store: Store, principal: Principal, words: str, window: Window) -> Slice[Who]:
    """By name. Each word must be part of the name, or all of the birth date, the chart's id or an identifier."""
    query = select(Record.chart).where(*map(_fits, one_line(words).replace(",", " ").split()))
    query = query.group_by(Record.chart).order_by(func.min(func.lower(Record.name)), Record.chart)
    with store.read(principal, "demographics", page="/patients") as session:
        charts = window.by_position(session, query)
        people = who_are(session, charts.items)
    return Slice([people[chart] for chart in charts.items], charts.next)


def who_are(session: Session, charts: Collection[str]) -> dict[str, Who]:
    records, numbers = defaultdict(list), defaultdict(list)
    for record in session.exec(select(Record).where(col(Record.chart).in_(charts)).order_by(Record.id)):
        records[record.chart].append(record)
    query = select(Record.chart, Identifier.value).where(Identifier.record == Record.id, Identifier.kind != "other")
    for chart, value in session.exec(
        query.where(col(Record.chart).in_(charts)).order_by(Identifier.kind, Identifier.value)
    ):
        numbers[chart].append(value)
    return {
        chart: Who(
            chart, chart_name(members), max(each.birth_date for each in members), [*dict.fromkeys(numbers[chart])]
        )
        for chart, members in records.items()
    }


def _fits(word: str) -> ColumnElement[bool]:
    holders = select(Identifier.record).where(Identifier.value == word)
    # SQLite folds only the case of ASCII letters.
    in_name = (col(Record.name).icontains(form, autoescape=True) for form in {word, word.title(), word.upper()})
    return or_(*in_name, col(Record.birth_date) == word, col(Record.chart) == word, col(Record.id).in_(holders))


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


def record_for(store: Store, principal: Principal, action: Action, document: str, patient: str) -> Record:
    """To someone who is bound to one chart, a chart that does not exist looks like anyone else's."""
    try:
        record = find_record(store, patient)
    except NoOneChart:
        admit(store, principal, action, document)
        raise NoOneChart("the patient", "no chart has this id or identifier, or several do") from None
    admit(store, principal, action, document, record.chart)
    return record


def admit(store: Store, principal: Principal, action: Action, document: str = "", chart: str = "") -> None:
    """Refuse before any work, since even an error tells something. No chart stands for all of them."""
    try:
        authorise(principal, action, chart, document)
    except Refused as refusal:
        store.record_refusal(refusal)
        raise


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
