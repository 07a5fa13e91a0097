"""The table inside a CSV file, wherever it starts and whatever separates its cells."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import islice, zip_longest

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.metrics import BadReading
from fhir_mapping.wearables.samples import Item

Row = dict[str, str]
"""Cells by their heading, in lower case."""

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50


@dataclass(frozen=True)
class Table:
    text: str
    where: str
    separator: str
    headings: list[str]
    heading_line: int

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """Those below the headings that hold anything. Files that were joined repeat the headings."""
        for number, cells in _lines(self.text, self.separator, self.where):
            if number > self.heading_line and any(cells) and _as_headings(cells) != self.headings:
                yield number, cells

    def column(self, heading: str) -> Iterator[tuple[int, str]]:
        index = self.headings.index(heading)
        return ((number, cells[index]) for number, cells in self.lines() if index < len(cells))

    def read_rows(self, read: Callable[[Row], list[Item]]) -> Iterator[Item]:
        for number, cells in self.lines():
            try:
                yield from read(self._row(cells))
            except (ValueError, OverflowError) as problem:
                yield ChartgateError(f"{self.where}, line {number}", str(problem))

    def _row(self, cells: list[str]) -> Row:
        if any(cells[len(self.headings) :]):
            raise BadReading("it has more cells than there are headings; put quotes round a cell that has a comma")
        return dict(zip_longest(self.headings, cells[: len(self.headings)], fillvalue=""))


def find_table(text: str, where: str, are_headings: Callable[[list[str]], bool]) -> Table | None:
    top = "".join(islice(StringIO(text[: 2**16], newline=""), _TITLE_LINES))
    for separator in _SEPARATORS:
        for number, cells in _lines(top, separator, where):
            if are_headings(headings := _as_headings(cells)):
                return Table(text, where, separator, headings, number)
    return None


def _lines(text: str, separator: str, where: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ChartgateError(f"{where}, line {reader.line_num}", f"not CSV ({error})", "check its quotes") from None


def _as_headings(cells: list[str]) -> list[str]:
    headings = [cell.casefold() for cell in cells]
    while headings and not headings[-1]:
        headings.pop()
    return headings
