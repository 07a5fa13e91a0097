"""What a skill is given, on the worker's side: the chart and the connectors, read under the run's role."""

from datetime import datetime
from functools import partial

from sqlmodel import select

from connectors.contracts import Demographics, LabArrival, LabResult, MedicationOrder, Page
from connectors.lab import lab_result
from connectors.pharmacy import medication_order
from fhir_mapping.exact_json import decode
from fhir_mapping.placement import RETRACTED, SERIES_DOCUMENTS
from fhir_mapping.times import instant, years_between
from gateway.access.policy import Principal
from gateway.memory.lookups import results_by_code
from gateway.memory.traversal import by_name, walk
from gateway.memory.tree import read_path
from gateway.store.directory import chart_path
from gateway.store.pages import find_open, writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, Version
from gateway.store.versions import citation_of
from skills.contract import Writing


class Service:
    def __init__(self, store: Store, principal: Principal, chart: str, cause: Event) -> None:
        self._store = store
        self._principal = principal
        self._chart = chart
        self._cause = cause
        self._read = partial(store.read_chart, principal, chart)


class StoredLabs(Service):
    def arrival(self) -> LabArrival:
        at, results = datetime.fromisoformat(self._cause.at), []
        if self._cause.document in SERIES_DOCUMENTS:
            with self._read(self._cause.document, page="new results") as chart:
                written = chart.session.exec(select(Version).filter_by(event=self._cause.id)).all()
                # What has been corrected since is judged as it stands now.
                latest = (version if version.current else chart.current_of(citation_of(version)) for version in written)
                results = [_result(version) for version in latest if version and version.section != RETRACTED]
        return LabArrival(tuple(results), at, is_live=self._cause.action == "receive")

    def latest(self, loinc: tuple[str, ...], count: int) -> list[LabResult]:
        with self._read("labs", page=", ".join(loinc)) as chart:
            return [_result(version) for version in results_by_code(chart, loinc, limit=min(max(count, 0), 1000))]


class StoredPharmacy(Service):
    def current_orders(self) -> list[MedicationOrder]:
        with self._read("medications", page="current") as chart:
            orders = chart.versions(document="medications", section="current")
            return [medication_order(decode(v.content), citation_of(v), chart.resolver(v.source)) for v in orders]


class StoredChart(Service):
    """Appends are gathered in `writings`, for the commit at the run's end."""

    def __init__(self, store: Store, principal: Principal, chart: str, cause: Event) -> None:
        super().__init__(store, principal, chart, cause)
        self.writings: list[Writing] = []

    def find(self, document: str, words: tuple[str, ...]) -> list[Page]:
        read = partial(read_path, self._store, self._principal)
        return list(walk(read, chart_path(self._chart), by_name(document, words)))

    def cause(self) -> Writing | None:
        if self._cause.action != "append":
            return None
        with self._read(self._cause.document, page=self._cause.page) as chart:
            page = chart.session.exec(select(AuthoredPage).filter_by(event=self._cause.id)).first()
            return writing_of(page) if page else None

    def open_page(self, document: str, key: str) -> Writing | None:
        if own := [writing for writing in self.writings if (writing.document, writing.key) == (document, key)]:
            return own[-1]
        with self._read(document, page=key) as chart:
            page = find_open(chart.session, self._chart, document, key)
            return writing_of(page) if page else None

    def append(self, writing: Writing) -> None:
        self.writings.append(writing)

    def demographics(self) -> Demographics:
        with self._read("demographics") as chart:
            patients = [decode(v.content) for v in chart.versions(document="demographics", section="patient")]
            births = [birth for record in chart.records if (birth := instant(record.birth_date))]
        return Demographics(
            age_years=years_between(min(births), self._store.clock()) if births else None,
            is_deceased=any(p.get("deceasedBoolean") is True or "deceasedDateTime" in p for p in patients),
        )


def _result(version: Version) -> LabResult:
    return lab_result(decode(version.content), citation_of(version))
