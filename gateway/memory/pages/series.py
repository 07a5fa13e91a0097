"""Labs, vitals and other observations: a table for each test, shelved by panel when the tests are many."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain

from msgspec.structs import replace

from fhir_mapping.pages.model import Line
from fhir_mapping.pages.panels import panel_of
from fhir_mapping.pages.results import is_abnormal
from fhir_mapping.pages.series import tabled
from fhir_mapping.wording import clip, short_name, slug
from gateway.memory.documents import extent_text, short_hash
from gateway.memory.fitting import Gist
from gateway.memory.nodes import Node, part
from gateway.memory.pages.listings import Listing, lines_of, with_texts
from gateway.store.charts import ChartReader, Group
from gateway.store.tables import Version

_TESTS_WITHOUT_PANELS = 12


def series_nodes(chart: ChartReader, document: str) -> list[Node]:
    sections, newest = chart.standing(document), chart.newest(document)
    nodes = sorted((_series(chart, document, each, newest[each.name]) for each in sections), key=lambda n: n.name)
    return _by_panel(nodes) if document == "labs" and len(nodes) > _TESTS_WITHOUT_PANELS else nodes


def latest_versions(chart: ChartReader, document: str) -> list[Version]:
    """Each test's latest result, or results if several share that moment. The newest come first."""
    found = chain.from_iterable(chart.newest(document).values())
    by_name = sorted(found, key=lambda version: (version.label.casefold(), version.section))
    return sorted(by_name, key=lambda version: version.at, reverse=True)


def abnormal_lines(chart: ChartReader, document: str) -> list[Line]:
    marks = (b'"interpretation"', b'"referenceRange"')
    judged = [version for version in latest_versions(chart, document) if any(m in version.content for m in marks)]
    return [line for line in lines_of(chart, judged) if line.fact and is_abnormal(line.fact.flag)]


def warning_text(lines: Sequence[Line]) -> str:
    abnormal = (line for line in lines if line.fact and is_abnormal(line.fact.flag))
    return "; ".join(f"{line.fact.name} {_value(line)}" for line in abnormal if line.fact)


def _series(chart: ChartReader, document: str, section: Group, newest: list[Version]) -> Node:
    latest = lines_of(chart, newest[:3])
    title = latest[0].fact.name if latest[0].fact else short_name(newest[0].label) or "Unnamed test"
    values = " and ".join(dict.fromkeys(map(_value, latest))) + (" and others" if len(newest) > len(latest) else "")
    text = f"latest {values}. {extent_text(section, document)}"
    gist = Gist(text, (title,), False, section.first, section.last, warning_text(latest), is_one_topic=True)
    code = section.name if re.fullmatch(r"\d{1,7}-\d", section.name) else short_hash(section.name)
    listing = Listing(chart, document, section, {"section": section.name}, partial(_table, title))
    return listing.node(f"{slug(re.split(r' (?:in|by) ', title)[0], 24) or 'test'}-{code}", title, lambda: gist)


def _value(line: Line) -> str:
    if not line.fact:
        return "unreadable"
    _, value, _, flag, _ = line.cells
    return clip(value, 50) + (f" ({flag})" if is_abnormal(flag) else "")


def _table(title: str, chart: ChartReader, versions: Sequence[Version]) -> list[Line]:
    """Sources may name one test differently over the years; all its facts go by its present name."""
    has_attachments = any(b'"valueAttachment"' in version.content for version in versions)
    lines = with_texts(chart, versions) if has_attachments else tabled(lines_of(chart, versions))
    return [replace(line, fact=replace(line.fact, name=title)) if line.fact else line for line in lines]


def _by_panel(tests: list[Node]) -> list[Node]:
    panels = defaultdict(list)
    for test in tests:
        panels[panel_of(test.title)].append(test)
    return [part(slug(name), name, some, name) if len(some) > 1 else some[0] for name, some in sorted(panels.items())]
