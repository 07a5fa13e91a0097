"""Findings as the text of an answer. It says only what the cited lines say, and what can be counted from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from statistics import fmean

from msgspec.structs import replace

from fhir_mapping.pages.banner import BORN
from fhir_mapping.pages.markdown import as_text, line_markdown
from fhir_mapping.pages.model import Line, Measure
from fhir_mapping.pages.series import listed
from fhir_mapping.placement import SERIES_DOCUMENTS
from fhir_mapping.times import instant, years_between
from fhir_mapping.wording import counted
from gateway.memory.documents import AUTHORED_DOCUMENTS, RECORD_DOCUMENTS
from gateway.memory.questions.finding import Finding
from gateway.memory.questions.picking import measure_of, unit_key
from gateway.memory.questions.searching import Item
from gateway.memory.questions.vocabulary import word_list

_LINES_SHOWN = 40
_TEXTS_SHOWN = 2


def cited(item: Item) -> list[str]:
    """A note that came twice is cited once. A page that an agent wrote rests on what it cites."""
    cites = item.line.cites[:1] or [cite for line in item.body for cite in line.cites]
    return [cite.reference for cite in cites]


def finding_text(finding: Finding, today: date) -> str:
    scope = " or ".join(map(str, finding.timing.periods))
    if not finding.items:
        return _nothing(finding, scope)
    rows = [_lead(finding, scope), *_arithmetic(finding, today), *_shown(finding)]
    for anchor in finding.timing.anchors:
        rows += [f"{anchor.relation.capitalize()} this:", *(_markdown(event.line) for event in anchor.events)]
    return "\n".join(rows)


def _nothing(finding: Finding, scope: str) -> str:
    clause = finding.subject.clause
    kind = "flagged " if "abnormal" in clause.intents else "current " if finding.pick.standing == "current" else ""
    when = [scope, *(f"{each.relation} {each.events[0].fact.time[:10]}" for each in finding.timing.anchors)]
    text = " ".join(
        filter(None, [f'The chart does not say: it lists nothing {kind}under "{finding.subject.title}"', *when])
    )
    related = as_text(f"It does list: {'; '.join(finding.related)}.") if finding.related else ""
    unjudged = "A result without a range has not been judged." if "abnormal" in clause.intents else ""
    return " ".join(filter(None, [f"{text}.", finding.caveat, unjudged, related]))


def _lead(finding: Finding, scope: str) -> str:
    title, pick = finding.subject.title, finding.pick
    title = as_text(title[:1].upper() + title[1:])
    if (
        finding.subject.terms
        and len(names := {item.fact.name for item in finding.items}) == 1
        and not finding.subject.part
    ):
        title = as_text(names.pop())
    if finding.caveat:
        return f"{title}. {finding.caveat}"
    naming = (RECORD_DOCUMENTS | AUTHORED_DOCUMENTS).get(finding.items[0].document)
    how_many = counted(
        len(finding.items), naming.noun if naming and len({item.document for item in finding.items}) == 1 else "entry"
    )
    which = (
        " and ".join(sorted(pick.choices)) + (f" {pick.count}" if pick.count > 1 else "") if pick.choices else how_many
    )
    standing = "" if pick.standing == "any" else pick.standing
    return "Yes. " * _is_yes(finding) + ", ".join(filter(None, [title, standing, scope, which])) + ":"


def _is_yes(finding: Finding) -> bool:
    """Only where being listed is all that was asked. Whether a value is good is for the reader to judge."""
    clause, first = finding.subject.clause, finding.items[0]
    is_plain = clause.intents <= {"every", "current", "past"} and {"not", "no", "never", "free"}.isdisjoint(
        clause.typed
    )
    is_listing = first.document in ("problems", "medications", "allergies", "procedures") and bool(
        finding.subject.terms
    )
    is_certain = any(item.fact.happened and not _is_doubtful(item) for item in finding.items)
    asks_whether = clause.typed[0] in word_list("yes_or_no") and set(clause.typed) <= _plain_words(finding)
    return asks_whether and is_plain and is_listing and is_certain


def _plain_words(finding: Finding) -> set[str]:
    named = {word for token in finding.subject.clause.things for word in token.typed}
    return named | word_list("yes_or_no") | word_list("determiners") | word_list("whether")


def _is_doubtful(item: Item) -> bool:
    return any(word in item.line.text.lower() for word in ("suspected", "verification status", "on-hold", "no known"))


def _arithmetic(finding: Finding, today: date) -> Iterator[str]:
    first = finding.items[0]
    if first.fact.name == BORN and (born := instant(first.fact.measures[0].text)) and (now := instant(str(today))):
        yield f"That is {years_between(born, now)} years ago."
    if first.document in SERIES_DOCUMENTS and (not finding.pick.choices or finding.pick.choices == {"first", "latest"}):
        series = defaultdict(list)
        for item in finding.items:
            if measure := measure_of(item, finding.subject.part):
                series[measure.name if finding.subject.part else item.fact.name, unit_key(measure.unit)].append(
                    (item, measure)
                )
        if finding.subject.terms:
            yield from (_course(name, points, finding) for (name, _), points in series.items() if len(points) > 1)


def _course(name: str, points: Sequence[tuple[Item, Measure]], finding: Finding) -> str:
    ranked = sorted(points, key=lambda point: point[1].number or 0)
    first, last, lowest, highest = (
        _point(i, m, finding.subject.part) for i, m in (points[0], points[-1], ranked[0], ranked[-1])
    )
    text = f"{name}: from {first} to {last}" + (f"; lowest {lowest}, highest {highest}" if len(points) > 2 else "")
    if "average" in finding.subject.clause.intents:
        text += f"; mean of {len(points)}: {fmean(each.number or 0 for _, each in points):.4g} {points[0][1].unit}"
    return as_text(f"{text.rstrip()}.")


def _point(item: Item, measure: Measure, part: str) -> str:
    """Blood pressure with both numbers."""
    value = item.line.cells[1] if item.line.cells and not part else measure.text
    return f"{value} ({item.fact.time[:10]})"


def _shown(finding: Finding) -> Iterator[str]:
    items = sorted(finding.items, key=lambda item: item.at, reverse=True)
    for index, item in enumerate(items[:_LINES_SHOWN]):
        yield _markdown(_own_line(item, finding.subject.part))
        yield from map(_markdown, item.body if index < _TEXTS_SHOWN else ())
    if len(items) > _LINES_SHOWN:
        yield f"And {len(items) - _LINES_SHOWN:,} earlier, which are among the evidence."


def _own_line(item: Item, part: str) -> Line:
    """Of a questionnaire, just the answers that were asked for."""
    answers = [f"{each.name}: {each.text}" for each in item.fact.measures if part and part in each.name.lower()]
    if answers and len(item.fact.measures) > 2:
        return replace(item.line, text=f"{item.fact.time[:10]} · {'; '.join(answers)}")
    return (
        item.line if item.line.cites else replace(item.line, text=f"{item.fact.name}. {item.line.text}", style="item")
    )


def _markdown(line: Line) -> str:
    return line_markdown(replace(listed([line])[0], cites=line.cites[:1]))
