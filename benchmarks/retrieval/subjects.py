"""What a question can be about, and which facts of a chart are about it."""

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from benchmarks.retrieval.charts import Chart, Fact


class Readings(NamedTuple):
    """What every clinician would count, and that together with what some would."""

    narrow: list[Fact]
    wide: list[Fact]


@dataclass(frozen=True, eq=False)
class Subject:
    """The fields are explained in subjects.toml."""

    type: str
    repeated_as: str = ""
    codes: tuple[str, ...] = ()
    named: str = ""
    doubtful: str = ""
    hints: str = ""

    def fits(self, fact: Fact) -> bool:
        return not fact.codes.isdisjoint(self.codes) or _found(self.named, fact.name)


@cache
def facts_about(subject: Subject, chart: Chart) -> Readings:
    candidates = (fact for fact in chart.facts if fact.type in (subject.type, subject.repeated_as))
    wide = [fact for fact in candidates if subject.fits(fact) or _found(subject.doubtful, fact.name)]
    return Readings(
        [fact for fact in wide if fact.type == subject.type and not _found(subject.doubtful, fact.name)], wide
    )


@cache
def is_mentioned(subject: Subject, chart: Chart) -> bool:
    """Anywhere at all, even in a note."""
    patterns = (subject.named, subject.doubtful, subject.hints)
    return bool(facts_about(subject, chart).wide) or any(_found(pattern, chart.every_word) for pattern in patterns)


def _found(pattern: str, text: str) -> bool:
    return bool(pattern and re.search(pattern, text, re.IGNORECASE | re.MULTILINE))
