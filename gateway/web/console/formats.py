"""Values as a page shows them."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

import msgspec
from jinja2 import pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from fhir_mapping.exact_json import encode
from fhir_mapping.pages.model import Citation, Line
from fhir_mapping.times import instant
from gateway.memory.asking import Answer
from gateway.web.console.addresses import citation_url

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


@pass_context
def moment(context: Context, value: str | datetime, seconds: bool = False) -> Markup:
    """On the site's clock, with no more of the date than tells it from today."""
    now, at = context["now"], _local(context, value)
    date = "" if at.date() == now.date() else f"{at.day} {at:%b} " + (f"{at.year} " if at.year != now.year else "")
    text = f"{date}{at:%H:%M:%S}" if seconds else f"{date}{at:%H:%M}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(at.isoformat(), f"{at:%Y-%m-%d %H:%M:%S %Z}", text)


@pass_context
def age(context: Context, value: str | datetime) -> Markup:
    """The page's script keeps it up to date."""
    seconds = max((context["now"] - (at := _local(context, value))).total_seconds(), 0)
    text = f"{duration(seconds)} ago" if seconds >= 60 else "just now"
    facts = at.isoformat(), f"{at:%Y-%m-%d %H:%M %Z}", int(seconds), text
    return Markup('<time datetime="{}" title="{}" data-age="{}">{}</time>').format(*facts)


@pass_context
def clinical_time(context: Context, value: str) -> str:
    """Of a time as a source gave it. One that is only a day, a month or a year stays so."""
    if len(value) <= 10 or not (given := instant(value)):
        return day(value)
    at = _local(context, given)
    return f"{day(at.date().isoformat())}, {at:%H:%M}"


@pass_context
def local_day(context: Context, stamp: str) -> str:
    """A source that gave only a day is stored as midnight UTC, and must not move to the day before."""
    return day(stamp if stamp[11:19] in ("", "00:00:00") else _local(context, stamp).date().isoformat())


def day(value: str) -> str:
    """With the month in letters, which nobody can take for the day."""
    at = instant(value[:10]) if len(value) >= 10 else None
    return f"{at.day} {at:%b} {at.year}" if at else value


def duration(seconds: float) -> str:
    whole = (f"{int(seconds // size)} {unit}" for unit, size in _UNITS if seconds >= size)
    return next(whole, f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def pretty_json(value: object) -> str:
    return msgspec.json.format(encode(value), indent=2).decode()


def json_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.format(encode(value), indent=0).decode()


def blocks(lines: Iterable[Line]) -> list[tuple[str, list[Line]]]:
    """Lines that are shown together: a list, a table, a quotation."""

    def kind(line: Line) -> str:
        return "table" if line.cells and line.style in ("columns", "row") else line.style.replace("row", "item")

    return [(name, list(some)) for name, some in groupby(lines, kind)]


def sections(lines: Iterable[Line]) -> list[tuple[str, list[Line]]]:
    """Each heading with what is under it. What comes before the first is left out."""
    found: list[tuple[str, list[Line]]] = []
    for line in lines:
        if line.style == "heading":
            found.append((line.text, []))
        elif found:
            found[-1][1].append(line)
    return found


def answer_html(answer: Answer, chart: str) -> Markup:
    """With no HTML, link or image: the only links are those made here, to the answer's own evidence."""
    evidence, numbers = set(answer.evidence), dict[str, int]()

    def cite(_: Any, tokens: Sequence[Token], index: int, *unused: Any) -> str:
        if (reference := tokens[index].content) not in evidence:
            return str(Markup("<code>{}</code>").format(reference))
        url, number = citation_url(cited(reference), chart), numbers.setdefault(reference, len(numbers) + 1)
        return str(Markup('<a class="cite" href="{}" title="{}">{}</a>').format(url, reference, number))

    reader = MarkdownIt("zero", {"breaks": True}).enable(["list", "blockquote", "newline", "escape", "backticks"])
    reader.add_render_rule("code_inline", cite)
    return Markup(reader.render(answer.answer))


def cited(reference: str) -> Citation:
    type, _, id = reference.partition("/")
    return Citation("", type, id, 0)


def _local(context: Context, value: str | datetime) -> datetime:
    at = datetime.fromisoformat(value) if isinstance(value, str) else value
    # A source can send a time so near the end of the calendar that no other zone can show it.
    return at.astimezone(context["now"].tzinfo) if 1 < at.year < 9999 else at


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        *(moment, age, clinical_time, day, local_day, duration),
        *(sentence, pretty_json, json_text, blocks, sections, answer_html, cited),
    )
}
