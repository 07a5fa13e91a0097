"""The chart, on the worker's side, read under the run's role."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime, time
from functools import partial

from sqlmodel import Session, select

from connectors.contracts import Demographics, Page, Sex, Visit
from connectors.from_fhir.visits import visit
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.times import instant, stamp, years_between
from gateway.access.policy import Principal
from gateway.agents.services.service import Service
from gateway.memory.documents import AUTHORED_DOCUMENTS
from gateway.memory.traversal import by_name, walk
from gateway.memory.tree import read_path
from gateway.store.charts import ChartReader
from gateway.store.directory import chart_path
from gateway.store.pages import decided_pages, find_open, open_pages, past_pages, writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, Version
from gateway.store.tables.agents import OPEN_STATUS
from gateway.store.versions import citation_of
from skills.contract import Decision, Writing
from skills.guidelines import GUIDELINES, Guideline


class StoredChart(Service):
    """Appends are gathered in `writings`, for the commit at the run's end."""

    def __init__(self, store: Store, principal: Principal, chart: str, cause: Event) -> None:
        super().__init__(store, principal, chart, cause)
        self.writings: list[Writing] = []
        self._opened: set[str] = set()

    def find(self, document: str, words: tuple[str, ...]) -> list[Page]:
        read = partial(read_path, self._store, self._principal)
        return list(walk(read, chart_path(self._chart), by_name(document, words)))

    def cause(self) -> Writing | None:
        if self._cause.document not in AUTHORED_DOCUMENTS:
            return None
        with self._pages(self._cause.document) as session:
            page = session.exec(select(AuthoredPage).filter_by(event=self._cause.id)).first()
            return writing_of(page) if page else None

    def open_page(self, document: str, key: str) -> Writing | None:
        if own := [writing for writing in self.writings if (writing.document, writing.key) == (document, key)]:
            return None if own[-1].is_withdrawn else own[-1]
        with self._pages(document) as session:
            page = find_open(session, self._chart, document, key)
            return writing_of(page) if page else None

    def open_pages(self, document: str) -> list[Writing]:
        with self._pages(document) as session:
            stored = [writing_of(page) for page in reversed(open_pages(session, self._chart, document))]
        own = (writing for writing in self.writings if writing.document == document and document in OPEN_STATUS)
        return [
            writing for writing in {each.key: each for each in (*stored, *own)}.values() if not writing.is_withdrawn
        ]

    def past_pages(self, document: str, key: str) -> list[Writing]:
        with self._pages(document) as session:
            return [writing_of(page) for page in past_pages(session, self._chart, document, key)]

    def decisions(self, document: str) -> list[Decision]:
        with self._pages(document) as session:
            pages = decided_pages(session, self._chart, document)
        return [Decision(writing_of(page), page.status, page.writer, datetime.fromisoformat(page.at)) for page in pages]

    def visits(self, since: datetime) -> list[Visit]:
        with self._read("encounters", page="visits") as chart:
            versions = chart.versions(Version.at >= stamp(since), document="encounters")
        return list(filter(None, (visit(decode(each.content), citation_of(each)) for each in versions)))

    def guideline(self, topic: str) -> Guideline | None:
        with self._read(GUIDELINES.name, page=topic):
            return self._store.tables[GUIDELINES].get(topic)

    def append(self, writing: Writing) -> None:
        self.writings.append(writing)

    def demographics(self) -> Demographics:
        with self._read("demographics") as chart:
            return demographics_of(self._store, chart)

    def _pages(self, document: str) -> AbstractContextManager[Session]:
        """Agents look at each other's pages often, so a run's reading of one such document is recorded once."""
        if document in self._opened and self._principal.may("read", document):
            return self._store.database.snapshot()
        self._opened.add(document)
        return self._store.read(self._principal, document, self._chart, page="pages")


def demographics_of(store: Store, chart: ChartReader) -> Demographics:
    patients = [decode(version.content) for version in chart.versions(document="demographics", section="patient")]
    births = [birth for record in chart.records if (birth := instant(record.birth_date))]
    today = datetime.combine(store.local_now(), time(), UTC)
    return Demographics(
        age_years=years_between(min(births), today) if births else None,
        is_deceased=any(each.get("deceasedBoolean") is True or "deceasedDateTime" in each for each in patients),
        sex=_sex(patients),
        age_days=(today - min(births)).days if births else None,
    )


def _sex(patients: list[Json]) -> Sex | None:
    sexes: tuple[Sex, ...] = "female", "male"
    given = [sex for sex in sexes if any(patient.get("gender") == sex for patient in patients)]
    return given[0] if len(given) == 1 else None
