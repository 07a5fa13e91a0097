"""Queries that step through the index from one section of a document to the next, and not from row to row.

So a test with thousands of results costs little more than one with ten. Each takes `chart` and `document`, and the
conditions that hide what came by two routes.
"""

from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, ScalarSelect, Select, bindparam, func, true
from sqlalchemy import select as select_columns
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from gateway.store.tables import Record, Version

EXTENT = func.count(), func.min(Version.at), func.max(Version.at)
NEWEST_FIRST = col(Version.at).desc(), col(Version.id), col(Version.source)


def _in_document(record: Any) -> tuple[ColumnElement[bool], ...]:
    return col(Version.record) == record, col(Version.current) == true(), col(Version.document) == bindparam("document")


def _first_section(record: Any, *conditions: Any) -> ScalarSelect[Any]:
    return select(func.min(Version.section)).where(*_in_document(record), *conditions).scalar_subquery()


@lru_cache(maxsize=1)
def _steps() -> Any:
    """Each record of the chart with each of its sections, and then with NULL."""
    first: Select[Any, Any] = select_columns(col(Record.id).label("record"), _first_section(Record.id).label("section"))
    steps = first.where(col(Record.chart) == bindparam("chart")).cte("steps", recursive=True)
    following = _first_section(steps.c.record, Version.section > steps.c.section)
    return steps.union_all(select_columns(steps.c.record, following).where(steps.c.section.is_not(None)))


def _of_section(figure: Any, hiding: tuple[ColumnElement[bool], ...]) -> ScalarSelect[Any]:
    step = _steps().c
    query = select_columns(figure).select_from(Version)
    return query.where(*_in_document(step.record), Version.section == step.section, *hiding).scalar_subquery()


@lru_cache(maxsize=4)
def extents(*hiding: ColumnElement[bool]) -> Select[Any]:
    """The name, size, first and last time of each record's part of each section. A size may be 0."""
    return select_columns(_steps().c.section, *(_of_section(figure, hiding) for figure in EXTENT))


@lru_cache(maxsize=4)
def latest(*hiding: ColumnElement[bool]) -> SelectOfScalar[Version]:
    """The versions at the last time of each record's part of each section."""
    step = _steps().c
    ends = select_columns(step.record, step.section, _of_section(func.max(Version.at), hiding).label("at"))
    # Left to itself, a planner would scan the document and look each row up among these.
    end = ends.cte("ends").prefix_with("MATERIALIZED").c
    at_end = *_in_document(end.record), col(Version.section) == end.section, col(Version.at) == end.at
    return select(Version).where(*at_end, *hiding).order_by(*NEWEST_FIRST)
