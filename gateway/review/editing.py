"""A clinician's edit of a draft. It is edited as plain text, in which `[3]` stands for the third citation."""

import re
from collections import defaultdict
from typing import Literal

from msgspec.structs import replace

from fhir_mapping.errors import ChartgateError
from fhir_mapping.notes import numbered_citations
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal, authorise
from gateway.review.authored import as_read
from gateway.store.pages import revise_page, writing_of
from gateway.store.store import Store
from gateway.store.tables.agents import OPEN_STATUS
from gateway.store.transaction import Transaction

_MARKS: dict[Literal["heading", "item", "quote"], str] = {"heading": "# ", "item": "- ", "quote": "> "}
_CITATION = re.compile(r" ?\[([0-9]{1,4})\]")


def editable_text(lines: tuple[Line, ...]) -> str:
    numbers = numbered_citations(lines)
    return "\n".join("\n" * (line.style == "heading") + _row(line, numbers) for line in lines).lstrip("\n")


def edit_note(store: Store, clinician: Principal, id: str, version: int, title: str, text: str) -> None:
    """The edit is the draft's next version, by this clinician."""

    def work(transaction: Transaction) -> None:
        authorise(clinician, "append", "", "drafts")
        page = as_read(transaction.session, "drafts", id, OPEN_STATUS["drafts"], version)
        writing = writing_of(page)
        edited = replace(writing, title=one_line(title), lines=edited_lines(writing.lines, text))
        if not (edited.title and edited.lines):
            raise ChartgateError("the note", "it needs a title and some text", "to discard it, reject it")
        if edited != writing:
            revise_page(transaction, clinician, page, edited)

    store.write(work)


def edited_lines(lines: tuple[Line, ...], text: str) -> tuple[Line, ...]:
    """A line that was left alone stays exactly as it was, whatever marks its text holds."""
    numbers, untouched = numbered_citations(lines), defaultdict(list)
    for line in lines:
        untouched[_row(line, numbers)].append(line)
    rows = filter(None, map(one_line, text.splitlines()))
    cited = {number: citation for citation, number in numbers.items()}
    return tuple(untouched[row].pop(0) if untouched[row] else _line(row, cited) for row in rows)


def _row(line: Line, numbers: dict[Citation, int]) -> str:
    mark = next((mark for style, mark in _MARKS.items() if style == line.style), "")
    return one_line(mark + one_line(line.text) + "".join(f" [{numbers[cite]}]" for cite in line.cites))


def _line(row: str, cited: dict[int, Citation]) -> Line:
    numbers = dict.fromkeys(map(int, _CITATION.findall(row)))
    if unknown := [number for number in numbers if number not in cited]:
        raise ChartgateError("the note", f"it has no citation [{unknown[0]}]")
    text, cites = _CITATION.sub("", row).strip(), tuple(cited[number] for number in numbers)
    marked = (Line(text.removeprefix(mark), cites, style) for style, mark in _MARKS.items() if text.startswith(mark))
    return next(marked, Line(text, cites, "text"))
