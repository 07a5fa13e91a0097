"""One test's results as a table."""

from collections.abc import Iterable
from itertools import compress

from msgspec.structs import replace

from fhir_mapping.pages.model import Line

COLUMNS = ("Time", "Value", "Range", "Flag", "Notes")
_WIDEST_ROW = 400


def tabled(lines: Iterable[Line]) -> list[Line]:
    """Columns that no row fills are left out. Answers to a long questionnaire read better as a list."""
    rows = list(lines)
    if not rows or any(not row.cells or len(row.text) > _WIDEST_ROW for row in rows):
        return listed(rows)
    filled = [any(column) for column in zip(*(row.cells for row in rows), strict=True)]
    header = Line("", style="columns", cells=tuple(compress(COLUMNS, filled)))
    return [header, *(replace(row, cells=tuple(compress(row.cells, filled))) for row in rows)]


def listed(lines: Iterable[Line]) -> list[Line]:
    """Results as sentences, for a page that mixes them with other things."""
    return [replace(line, style="item", cells=()) if line.cells else line for line in lines]
