"""What reached a chart by two routes. Both copies stay stored; these conditions let a query see one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, product

from sqlalchemy import ColumnElement, FromClause, bindparam, exists, or_, true
from sqlmodel import Session, col, select

from fhir_mapping.exact_json import decode
from fhir_mapping.placement import RETRACTED
from fhir_mapping.same_result import is_same_result
from gateway.store.records import V2_SOURCE
from gateway.store.tables import Record, Version, table_of

_ORIGINAL = table_of(Version).alias("original").c


def _results_in(records: str, versions: FromClause) -> tuple[ColumnElement[bool], ...]:
    return (
        versions.c.record.in_(bindparam(records, expanding=True)),
        versions.c.current == true(),
        versions.c.document.in_(bindparam("documents", expanding=True)),
        versions.c.section != RETRACTED,
    )


_VERSIONS, _FED = table_of(Version), table_of(Version).alias("fed")
_SHARED_TIMES = select(Version.at).where(
    *_results_in("others", _VERSIONS),
    Version.at != "",
    col(Version.at).in_(select(_FED.c.at).where(*_results_in("fed", _FED))),
)
_ANY_SHARED_TIME = _SHARED_TIMES.limit(1)
_SIMULTANEOUS = (
    select(Version)
    .where(*_results_in("all", _VERSIONS), col(Version.at).in_(_SHARED_TIMES.correlate(None)))
    .order_by(Version.at, Version.id)
)


def without_copies(records: Sequence[Record]) -> tuple[ColumnElement[bool], ...]:
    """Of the same id and content under several sources, the first source's is seen."""
    # The feed comes last so that only its few rows are checked, and not the EHR's whole history.
    ranked = sorted(records, key=lambda record: (record.source == V2_SOURCE, record.source))
    sources = [tuple(record.id for record in some) for _, some in groupby(ranked, lambda record: record.source)]
    return tuple(_not_a_copy(own, sum(sources[:rank], ())) for rank, own in enumerate(sources) if rank)


@lru_cache(maxsize=64)
def _not_a_copy(own: tuple[str, ...], earlier: tuple[str, ...]) -> ColumnElement[bool]:
    is_copy = exists().where(
        *(_ORIGINAL[name] == getattr(Version, name) for name in ("id", "type", "likeness")),
        # Written so that no planner prefers the index by record to the key.
        (_ORIGINAL.record + "").in_(earlier),
        _ORIGINAL.current,
    )
    # A note is filed under each source's own Patient, so none of those is hidden.
    return or_(col(Version.record).not_in(own), col(Version.type) == "Patient", ~is_copy)


def without_echoes(session: Session, records: Sequence[Record], documents: Sequence[str]) -> list[ColumnElement[bool]]:
    """Of a result that came both in a message and as FHIR, one is seen."""
    hidden = defaultdict(list)
    for _, simultaneous in groupby(_simultaneous_results(session, records, documents), lambda version: version.at):
        for echo in _echoes(list(simultaneous)):
            hidden[echo.record, echo.document].append(echo)
    return [
        or_(
            # The index settles these three, and spares most rows a visit for their id.
            col(Version.record) != record,
            col(Version.document) != document,
            ~col(Version.at).between(echoes[0].at, echoes[-1].at),
            # As literals, since a long record has more of these than a statement may have parameters.
            col(Version.id).not_in(bindparam(None, [echo.id for echo in echoes], expanding=True, literal_execute=True)),
        )
        for (record, document), echoes in hidden.items()
    ]


def _simultaneous_results(session: Session, records: Sequence[Record], documents: Sequence[str]) -> Sequence[Version]:
    fed = [record.id for record in records if record.source == V2_SOURCE]
    others = [record.id for record in records if record.source != V2_SOURCE]
    sides = {"fed": fed, "others": others, "all": fed + others, "documents": list(documents)}
    has_any = fed and others and session.exec(_ANY_SHARED_TIME, params=sides).first()
    return session.exec(_SIMULTANEOUS, params=sides).all() if has_any else []


def _echoes(simultaneous: list[Version]) -> Iterator[Version]:
    """Each result pairs with at most one of each other source, so one source's repeats are never collapsed."""
    results = [(version, decode(version.content)) for version in simultaneous]
    fed, others = [r for r in results if r[0].source == V2_SOURCE], [r for r in results if r[0].source != V2_SOURCE]
    paired: set[tuple[str, str, str]] = set()
    for (ours, sent), (theirs, held) in product(fed, others):
        pair = {(V2_SOURCE, ours.id, theirs.source), (theirs.source, theirs.id, V2_SOURCE)}
        if paired.isdisjoint(pair) and is_same_result(sent, held):
            paired |= pair
            if (ours.id, ours.likeness) != (theirs.id, theirs.likeness):
                # Alerts cite the message's result, which came first. It gives way only to keep a flag in view.
                yield ours if "interpretation" in held and "interpretation" not in sent else theirs
