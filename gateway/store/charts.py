"""Queries on one chart, which see only the documents that their principal may read."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, false, func, literal_column, true
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from fhir_mapping.pages.model import Citation
from fhir_mapping.pages.values import Resolve
from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.access.policy import Principal
from gateway.store.referents import Referents
from gateway.store.repeats import without_copies, without_echoes
from gateway.store.tables import AuthoredPage, Document, Record, Version

YEAR = func.substr(Version.at, literal_column("1"), literal_column("4"))

_EXTENT = func.count(), func.min(Version.at), func.max(Version.at)


class Group(NamedTuple):
    """Resources that share a section, a label or a year. `first` is empty if any of them is undated."""

    name: str
    size: int
    first: str
    last: str


class ChartReader:
    """What came by two routes is seen once, except by `stream` and `current_of`."""

    def __init__(self, session: Session, principal: Principal, chart: str) -> None:
        self.id = chart
        self.principal = principal
        self.session = session
        self.records = session.exec(select(Record).where(Record.chart == chart).order_by(col(Record.id))).all()
        self.referents = Referents(session, self._is_in_view)
        self._record_ids = [record.id for record in self.records]
        self._sections: dict[str, list[Group]] = {}

    @property
    def name(self) -> str:
        return chart_name(self.records)

    def document_versions(self) -> dict[str, int]:
        """Each document that has been written, with its version counter."""
        counters = select(Document.name, func.sum(Document.version)).where(col(Document.record).in_(self._record_ids))
        return dict(self.session.exec(counters.group_by(Document.name)).all())

    def sections(self, document: str) -> list[Group]:
        if document not in self._sections:
            self._sections[document] = self.groups(document, Version.section)
        return self._sections[document]

    def groups(self, document: str, key: Any, *conditions: Any) -> list[Group]:
        query = select_columns(key, *_EXTENT).where(*self._shown(document), *conditions).group_by(key)
        return sorted(map(Group._make, self.session.connection().execute(query)))

    def times(self, document: str, *conditions: Any) -> list[str]:
        """The clinical time of each resource, oldest first."""
        return sorted(self.session.connection().scalars(select(Version.at).where(*self._shown(document), *conditions)))

    def versions(self, *conditions: Any, document: str = "", limit: int | None = None, **columns: str) -> list[Version]:
        """Current versions, newest first."""
        query = select(Version).where(*self._shown(document), *conditions).filter_by(**columns)
        return list(self.session.exec(query.order_by(col(Version.at).desc(), col(Version.id)).limit(limit)))

    def newest(self, document: str) -> dict[str, list[Version]]:
        """For each section, the resources of its latest moment."""
        last = {section.name: section.last for section in self.sections(document)}
        found: dict[str, list[Version]] = {name: [] for name in last}
        candidates = col(Version.section).in_(last), col(Version.at).in_(set(last.values()))
        for version in self.versions(*candidates, document=document):
            if version.at == last[version.section]:
                found[version.section].append(version)
        return found

    def replaced(self, document: str, limit: int | None = None) -> list[Version]:
        """The versions that are no longer current."""
        query = select(Version).where(*self._in_chart, col(Version.current) == false()).filter_by(document=document)
        order = col(Version.at).desc(), col(Version.id), col(Version.number).desc()
        return list(self.session.exec(query.order_by(*order).limit(limit)))

    def stream(self) -> Iterable[Version]:
        query = select(Version).where(*self._current).order_by(col(Version.type) != "Patient", col(Version.at))
        return self.session.exec(query.execution_options(yield_per=500))

    def current_of(self, citation: Citation) -> Version | None:
        """The present version of a cited resource, unless it has left the chart."""
        key = {"source": citation.source, "type": citation.type, "id": citation.id}
        return next(filter(self._is_in_view, self.session.exec(select(Version).filter_by(**key)).all()), None)

    def authored(self, document: str, current: bool = True) -> list[AuthoredPage]:
        query = select(AuthoredPage).where(col(AuthoredPage.record).in_(self._record_ids))
        query = query.where(self._readable(AuthoredPage.document)).filter_by(document=document, current=current)
        return list(self.session.exec(query.order_by(col(AuthoredPage.at).desc())))

    def resolver(self, source: str) -> Resolve:
        return partial(self.referents.resource, source)

    def referent(self, source: str, reference: str) -> Version | None:
        """What a reference names in this chart or among shared resources; None if nothing, or several things."""
        return self.referents.version(source, reference)

    def _is_in_view(self, version: Version) -> bool:
        return version.current and version.record in self._record_ids and self.principal.may("read", version.document)

    def _shown(self, document: str) -> list[Any]:
        """An empty `document` stands for all."""
        echoes = self._without_echoes if document in ("", *SERIES_DOCUMENTS) else []
        return [*self._current, *([Version.document == document] if document else []), *self._without_copies, *echoes]

    @cached_property
    def _without_copies(self) -> list[ColumnElement[bool]]:
        return without_copies(self.records)

    @cached_property
    def _without_echoes(self) -> list[ColumnElement[bool]]:
        series = [document for document in SERIES_DOCUMENTS if self.principal.may("read", document)]
        return without_echoes(self.session, self.records, series)

    @cached_property
    def _current(self) -> tuple[ColumnElement[bool], ...]:
        return *self._in_chart, col(Version.current) == true()

    @cached_property
    def _in_chart(self) -> tuple[ColumnElement[bool], ...]:
        return col(Version.record).in_(self._record_ids), self._readable(Version.document)

    def _readable(self, document: str) -> ColumnElement[bool]:
        granted = self.principal.grants.may.get("read", frozenset())
        return true() if "*" in granted else col(document).in_(granted)


def chart_name(records: Sequence[Record]) -> str:
    """The name in the record that founded the chart, else any."""
    named = sorted((record for record in records if record.name), key=lambda record: record.id != record.chart)
    return named[0].name if named else "Unnamed patient"
