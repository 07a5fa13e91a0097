"""Copies a chart into another store, whole or as it stood at an earlier time."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, select
from sqlmodel import SQLModel

from fhir_mapping.exact_json import Json, decode, encode
from fhir_mapping.outline import outline
from fhir_mapping.placement import WEARABLES
from fhir_mapping.references import normalised, references_in
from fhir_mapping.rewinding import rewound
from fhir_mapping.times import stamp
from fhir_mapping.wearables.samples import milliseconds_of
from fhir_mapping.wearables.stretches import Stretch
from gateway.access.policy import GATEWAY, Principal
from gateway.store.charts import ChartReader
from gateway.store.store import Store
from gateway.store.tables import Alias, AuthoredPage, Identifier, Link, Record, Version, table_of
from gateway.store.transaction import Transaction, Values
from gateway.store.versions import LIKENESS_BYTES
from skills.alerts.policy import ALERTING

_VERSIONS, _PAGES = table_of(Version), table_of(AuthoredPage)


@dataclass
class ChartCopy:
    id: str
    name: str
    plain: dict[Table, list[Values]]
    """Rows that no event covers."""
    links: list[Values]
    versions: list[Values]
    pages: list[Values]

    def write(self, transaction: Transaction) -> dict[str, tuple[str, str]]:
        """It wakes nobody. Gives the event and priority of what is newest in each document, if that is news."""
        for table, rows in self.plain.items():
            for row in rows:
                transaction.insert(table, row)
        if self.links:
            transaction.write(GATEWAY, "link", "links", [(table_of(Link), row) for row in self.links], record=self.id)
        since = stamp(transaction.moment - timedelta(hours=transaction.tables[ALERTING].fresh_lab_hours))
        groups, news = defaultdict(list), dict[str, tuple[str, str]]()
        for row in self.versions:
            groups[row["record"], row["document"], row["at"] >= since].append((_VERSIONS, row))
        for (record, document, is_fresh), group in groups.items():
            event = transaction.write(GATEWAY, "load", document, group, record=record)
            news |= {document: (event, "")} if is_fresh else {}
        for row in self.pages:
            event = transaction.write(
                GATEWAY, "load", row["document"], [(_PAGES, row)], record=row["record"], page=row["id"]
            )
            news[row["document"]] = event, row["priority"]
        return news


def copy_of(
    store: Store, principal: Principal, chart: str, until: datetime | None, documents: Collection[str] = ("*",)
) -> ChartCopy:
    with store.read_chart(principal, chart, "", page="copy for a trial") as reader:
        records = [record.id for record in reader.records]

        def rows(model: type[SQLModel], *conditions: ColumnElement[bool], key: str = "record") -> list[Values]:
            query = select(table := table_of(model)).where(table.c[key].in_(records), *conditions)
            return list(map(dict, reader.session.connection().execute(query).mappings()))

        wanted = [] if "*" in documents else [_VERSIONS.c.document.in_(documents)]
        versions = rows(Version, _VERSIONS.c.current, *wanted)
        drugs, aliases = _drugs(reader, versions)
        pages = rows(AuthoredPage, _PAGES.c.at <= stamp(until) if until else _PAGES.c.current)
        plain = {
            table_of(Record): rows(Record, key="id"),
            table_of(Identifier): rows(Identifier),
            table_of(Alias): aliases,
        }
        kept = list(_rewound(versions, until)) if until else versions
        return ChartCopy(chart, reader.name, plain, rows(Link), [*kept, *drugs], _latest(pages))


def _drugs(chart: ChartReader, versions: list[Values]) -> tuple[list[Values], list[Values]]:
    """An order may only point to its drug, which belongs to no chart."""
    pointing = (
        row for row in versions if row["document"] == "medications" and b"medicationReference" in row["content"]
    )
    named = {(row["source"], each) for row in pointing for each in references_in(decode(row["content"]))}
    found = {key: drug for key in named if (drug := chart.referent(*key)) and drug.type == "Medication"}
    shared = {(drug.source, drug.id): drug.model_dump() for drug in found.values() if not drug.record}
    aliases = {(normalised(name), source, drug.type, drug.id) for (source, name), drug in found.items()}
    return list(shared.values()), [dict(zip(("alias", "source", "type", "id"), each, strict=True)) for each in aliases]


def _rewound(versions: list[Values], until: datetime) -> Iterator[Values]:
    orders = [decode(row["content"]) for row in versions if row["type"] == "MedicationRequest"]
    for row in versions:
        resource = decode(row["content"])
        earlier = (
            _readings_until(row, resource, until) if row["document"] == WEARABLES else rewound(resource, until, orders)
        )
        if earlier is resource:
            yield row
        elif earlier:
            again = outline(earlier, encode(earlier), row["id"])
            yield row | {
                "content": again.content,
                "digest": again.digest,
                "likeness": again.digest[:LIKENESS_BYTES],
                **again.placement._asdict(),
            }


def _readings_until(row: Values, resource: Json, until: datetime) -> Json | None:
    stretch, limit = Stretch.read(resource), milliseconds_of(until)
    if stretch.last <= limit:
        return resource
    samples = {sample: is_poor for sample, is_poor in stretch.samples().items() if sample.start <= limit}
    earlier = Stretch.of(stretch.device, stretch.day, samples) if samples else None
    return earlier.observation(row["id"], row["section"], resource["subject"]["reference"]) if earlier else None


def _latest(pages: list[Values]) -> list[Values]:
    """Each page's last version, in the order in which they were written."""
    last = {row["id"]: row | {"current": True} for row in sorted(pages, key=lambda row: row["number"])}
    return sorted(last.values(), key=lambda row: row["event"])
