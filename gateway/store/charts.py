"""Queries on one chart, which see only the documents that their principal may read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby, starmap
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, false, func, literal_column, true
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.pages.values import Resolve
from fhir_mapping.placement import RETRACTED, SERIES_DOCUMENTS
from gateway.access.policy import Principal
from gateway.store.referents import Referents
from gateway.store.repeats import without_copies, without_echoes
from gateway.store.sections import EXTENT, NEWEST_FIRST, extents, latest
from gateway.store.tables import AuthoredPage, Document, Record, Version, table_of


class Between(NamedTuple):
    first: str
    last: str


Wanted = str | set[str] | Between
"""Of a column of `Version`: this value, one of these or, of `at`, any in this range."""
Grouping = Literal["label", "year"]

_YEAR = func.substr(Version.at, literal_column("1"), literal_column("4"))


class Group(NamedTuple):
    """Resources that share a section, a label or a year. `first` is empty if any of them is undated."""

    name: str
    size: int
    first: str
    last: str


def merged(groups: Sequence[Group], name: str = "") -> Group:
    firsts, lasts = [group.first for group in groups], [group.last for group in groups]
    return Group(name, sum(group.size for group in groups), min(firsts, default=""), max(lasts, default=""))


class ChartReader:
    """What came by two routes is seen once, except by `stream` and `current_of`."""

    def __init__(self, session: Session, principal: Principal, chart: str) -> None:
        self.id = chart
        self.principal = principal
        self.session = session
        self.records = session.exec(select(Record).where(Record.chart == chart).order_by(col(Record.id))).all()
        self.referents = Referents(session, self._is_in_view)
        self.lines: dict[Citation, Line] = {}
        self.texts: dict[Citation, list[Line]] = {}
        """With `lines`, what has been put into words so far, since several pages may show one resource."""
        self._record_ids = [record.id for record in self.records]
        self._sections: dict[str, list[Group]] = {}
        self._newest: dict[str, dict[str, list[Version]]] = {}

    @property
    def name(self) -> str:
        return chart_name(self.records)

    def document_versions(self) -> dict[str, int]:
        """Each document that has been written, with its version counter."""
        counters = select(Document.name, func.sum(Document.version)).where(col(Document.record).in_(self._record_ids))
        return dict(self.session.exec(counters.group_by(Document.name)).all())

    def sections(self, document: str) -> list[Group]:
        if document not in self._sections:
            self._sections[document] = self._count_sections(document)
        return self._sections[document]

    def standing(self, document: str) -> list[Group]:
        """The sections, but for what has been withdrawn."""
        return [section for section in self.sections(document) if section.name != RETRACTED]

    def newest(self, document: str) -> dict[str, list[Version]]:
        """For each standing section, the resources of its latest moment."""
        if document not in self._newest:
            found = self._newest[document] = {}
            for version in self._candidates_for_newest(document):
                if version.section not in found or found[version.section][0].at == version.at:
                    found.setdefault(version.section, []).append(version)
            found.pop(RETRACTED, None)
        return self._newest[document]

    def groups(self, document: str, by: Grouping, *conditions: Any, **columns: Wanted) -> list[Group]:
        key = _YEAR if by == "year" else col(Version.label)
        query = select_columns(key, *EXTENT).where(*self._shown(document, columns), *conditions).group_by(key)
        return sorted(map(Group._make, self.session.connection().execute(query)))

    def times(self, document: str, *conditions: Any, **columns: Wanted) -> list[str]:
        """The clinical time of each resource, oldest first."""
        query = select(Version.at).where(*self._shown(document, columns), *conditions)
        return sorted(self.session.connection().scalars(query))

    def versions(
        self, *conditions: Any, document: str = "", limit: int | None = None, **columns: Wanted
    ) -> list[Version]:
        """Current versions, newest first."""
        wanted = [*self._shown(document, columns), *conditions]
        if limit:
            # The index alone finds how far back to go, which spares fetching and sorting all that is older.
            times = select(Version.at).where(*wanted).order_by(col(Version.at).desc()).correlate(None)
            wanted.append(Version.at >= func.coalesce(times.offset(limit - 1).limit(1).scalar_subquery(), ""))
        query = select(Version).where(*wanted)
        return list(self.session.exec(query.order_by(*NEWEST_FIRST).limit(limit)))

    @cached_property
    def revised_documents(self) -> set[str]:
        return set(self.session.exec(select(Version.document).where(*self._replaced).distinct()))

    def replaced(self, document: str) -> list[Version]:
        """The versions that are no longer current."""
        query = select(Version).where(*self._replaced).filter_by(document=document)
        return list(self.session.exec(query.order_by(*NEWEST_FIRST, col(Version.number).desc())))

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

    def _count_sections(self, document: str) -> list[Group]:
        parts = sorted(Group(*row) for row in self._stepping(extents, document) if row[1])
        return [merged(list(some), name) for name, some in groupby(parts, lambda part: part.name)]

    def _candidates_for_newest(self, document: str) -> Iterable[Version]:
        return self._stepping(latest, document)

    def _stepping(self, query: Callable[..., Any], document: str) -> Sequence[Any]:
        if not self.principal.may("read", document):
            return ()
        return list(self.session.exec(query(*self._hiding(document)), params={"chart": self.id, "document": document}))

    def _shown(self, document: str, columns: Mapping[str, Wanted]) -> list[Any]:
        """An empty `document` stands for all."""
        wanted = {"document": document, **columns} if document else columns
        return [*self._current, *starmap(_condition, wanted.items()), *self._hiding(document)]

    def _hiding(self, document: str) -> list[ColumnElement[bool]]:
        return [*self._without_copies, *(self._without_echoes if document in ("", *SERIES_DOCUMENTS) else ())]

    @cached_property
    def _without_copies(self) -> tuple[ColumnElement[bool], ...]:
        return without_copies(self.records)

    @cached_property
    def _without_echoes(self) -> list[ColumnElement[bool]]:
        series = [document for document in SERIES_DOCUMENTS if self.principal.may("read", document)]
        return without_echoes(self.session, self.records, series)

    @cached_property
    def _current(self) -> tuple[ColumnElement[bool], ...]:
        return *self._in_chart, col(Version.current) == true()

    @property
    def _replaced(self) -> tuple[ColumnElement[bool], ...]:
        return *self._in_chart, col(Version.current) == false()

    @cached_property
    def _in_chart(self) -> tuple[ColumnElement[bool], ...]:
        return col(Version.record).in_(self._record_ids), self._readable(Version.document)

    def _readable(self, document: str) -> ColumnElement[bool]:
        granted = self.principal.grants.may.get("read", frozenset())
        return true() if "*" in granted else col(document).in_(granted)


def _condition(name: str, wanted: Wanted) -> ColumnElement[bool]:
    column = table_of(Version).c[name]
    if isinstance(wanted, Between):
        return column.between(wanted.first, wanted.last)
    return column == wanted if isinstance(wanted, str) else column.in_(wanted)


def chart_name(records: Sequence[Record]) -> str:
    """The name in the record that founded the chart, else any."""
    named = sorted((record for record in records if record.name), key=lambda record: record.id != record.chart)
    return named[0].name if named else "Unnamed patient"
