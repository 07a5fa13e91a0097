"""Queries on one chart, which see only the documents that their principal may read."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, true
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from fhir_mapping.exact_json import Json, decode
from fhir_mapping.pages.model import Citation
from fhir_mapping.pages.values import Resolve
from fhir_mapping.placement import SERIES_DOCUMENTS
from fhir_mapping.references import normalised, target_of
from gateway.access.policy import Principal
from gateway.access.roles import ROLES
from gateway.store.repeats import without_copies, without_echoes
from gateway.store.tables import Alias, AuthoredPage, Document, Record, Version


class Section(NamedTuple):
    """Resources of one document that are read together, such as one test's results or one year's visits."""

    name: str
    size: int
    first: str
    last: str


class ChartReader:
    def __init__(self, session: Session, principal: Principal, chart: str) -> None:
        self.id = chart
        self.principal = principal
        self.session = session
        self.records = session.exec(select(Record).where(Record.chart == chart).order_by(col(Record.id))).all()
        self._record_ids = [record.id for record in self.records]
        self._referent = cache(self._decoded_referent)

    @property
    def name(self) -> str:
        return chart_name(self.records)

    def document_versions(self) -> dict[str, int]:
        """Each document that has been written, with its version counter."""
        counters = select(Document.name, func.sum(Document.version)).where(col(Document.record).in_(self._record_ids))
        return dict(self.session.exec(counters.group_by(Document.name)).all())

    def sections(self, document: str) -> list[Section]:
        first = func.coalesce(func.min(func.nullif(Version.at, "")), "")
        query = select_columns(col(Version.section), func.count(), first, func.max(Version.at))
        query = query.where(*self._shown, col(Version.document) == document).group_by(Version.section)
        return [Section(*row) for row in self.session.connection().execute(query)]

    def versions(self, *conditions: Any, limit: int | None = None, offset: int = 0, **columns: str) -> list[Version]:
        """Current versions, newest first. What came by two routes is given once."""
        query = select(Version).where(*self._shown, *conditions).filter_by(**columns)
        query = query.order_by(col(Version.at).desc(), col(Version.id))
        return list(self.session.exec(query.limit(limit).offset(offset)))

    def stream(self) -> Iterable[Version]:
        query = select(Version).where(*self._current()).order_by(col(Version.type) != "Patient", col(Version.at))
        return self.session.exec(query.execution_options(yield_per=500))

    def current_of(self, citation: Citation) -> Version | None:
        """The present version of a cited resource, unless it has left the chart."""
        key = {"source": citation.source, "type": citation.type, "id": citation.id}
        return next(filter(self._is_in_view, self.session.exec(select(Version).filter_by(**key))), None)

    def authored(self, document: str) -> list[AuthoredPage]:
        query = select(AuthoredPage).where(col(AuthoredPage.record).in_(self._record_ids), col(AuthoredPage.current))
        query = query.where(self._readable(AuthoredPage.document)).filter_by(document=document)
        return list(self.session.exec(query.order_by(col(AuthoredPage.at).desc())))

    def resolver(self, source: str) -> Resolve:
        return partial(self._referent, source)

    def referent(self, source: str, reference: str) -> Version | None:
        """What a reference names in this chart or among shared resources; None if nothing, or several things."""
        aliases = self.session.exec(select(Alias).filter_by(alias=normalised(reference), source=source)).all()
        targets = [(alias.type, alias.id) for alias in aliases] or list(filter(None, [target_of(reference)]))
        query = select(Version).where(col(Version.id).in_([id for _, id in targets]), Version.source == source)
        found = [
            version
            for version in self.session.exec(query)
            if version.current and {(version.type, version.id), ("", version.id)}.intersection(targets)
            if not version.record or self._is_in_view(version)
        ]
        return found[0] if len(found) == 1 else None

    def _decoded_referent(self, source: str, reference: str) -> Json | None:
        version = self.referent(source, reference)
        return decode(version.content) if version else None

    def _is_in_view(self, version: Version) -> bool:
        return version.current and version.record in self._record_ids and self.principal.may("read", version.document)

    @cached_property
    def _shown(self) -> tuple[ColumnElement[bool], ...]:
        series = [document for document in SERIES_DOCUMENTS if self.principal.may("read", document)]
        return *self._current(), *without_copies(self.records), *without_echoes(self.session, self.records, series)

    def _current(self) -> tuple[ColumnElement[bool], ...]:
        in_chart = col(Version.record).in_(self._record_ids)
        return in_chart, col(Version.current) == true(), self._readable(Version.document)

    def _readable(self, document: str) -> ColumnElement[bool]:
        granted = ROLES[self.principal.role].may.get("read", frozenset())
        return true() if "*" in granted else col(document).in_(granted)


def chart_name(records: Sequence[Record]) -> str:
    """The name in the record that founded the chart, else any."""
    named = sorted((record for record in records if record.name), key=lambda record: record.id != record.chart)
    return named[0].name if named else "Unnamed patient"
