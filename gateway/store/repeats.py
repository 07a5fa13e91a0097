"""What reached a chart by two routes. Both copies stay stored; these conditions let a query see one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, product

from sqlalchemy import ColumnElement, bindparam, exists, intersect, or_, true
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from fhir_mapping.exact_json import decode
from fhir_mapping.placement import RETRACTED
from fhir_mapping.same_result import is_same_result
from gateway.store.records import V2_SOURCE
from gateway.store.tables import Record, Version


def without_copies(records: Sequence[Record]) -> list[ColumnElement[bool]]:
    """Of the same id and content under several sources, the first source's is seen."""
    # The feed comes last so that only its few rows are checked, and not the EHR's whole history.
    ranked = sorted(records, key=lambda record: (record.source == V2_SOURCE, record.source))
    original, earlier, conditions = aliased(Version), list[str](), []
    for _, of_source in groupby(ranked, lambda record: record.source):
        own = [record.id for record in of_source]
        if earlier:
            is_copy = exists().where(
                *(col(getattr(original, name)) == getattr(Version, name) for name in ("id", "type", "likeness")),
                # Written so that no planner prefers the index by record to the key.
                (col(original.record) + "").in_(earlier),
                col(original.current),
            )
            # A note is filed under each source's own Patient, so none of those is hidden.
            conditions.append(or_(col(Version.record).not_in(own), col(Version.type) == "Patient", ~is_copy))
        earlier = [*earlier, *own]
    return conditions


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
    if not (fed and others):
        return []
    standing = col(Version.current) == true(), col(Version.document).in_(documents), col(Version.section) != RETRACTED
    times = (select(Version.at).where(col(Version.record).in_(side), *standing) for side in (fed, others))
    query = select(Version).where(col(Version.record).in_(fed + others), *standing, Version.at != "")
    return session.exec(query.where(col(Version.at).in_(intersect(*times))).order_by(Version.at, Version.id)).all()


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
