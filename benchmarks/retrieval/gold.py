"""The right evidence for a question, from the raw FHIR alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from benchmarks.retrieval.charts import Chart, Fact
from benchmarks.retrieval.periods import Period
from benchmarks.retrieval.picks import Pick
from benchmarks.retrieval.subjects import Subject, facts_about, is_mentioned

# Nobody asks to be read hundreds of results.
MOST_EVIDENCE = 60


@dataclass(frozen=True)
class Gold:
    """An answer must cite `required`. Citing `tolerated` counts neither for it nor against it."""

    required: frozenset[str] = frozenset()
    tolerated: frozenset[str] = frozenset()


def evidence(chart: Chart, parts: Iterable[tuple[Subject, Pick]], period: Period) -> Gold | None:
    """None when a part has no answer, or when the narrow and the wide reading of it contradict each other."""
    required, possible = set[Fact](), set(period.anchors)
    for subject, pick in parts:
        facts = facts_about(subject, chart)
        narrow = set(pick(list(filter(period.holds, facts.narrow))))
        wide = set(pick(list(filter(period.may_hold, facts.wide))))
        if not narrow or not narrow <= wide:
            return None
        required |= narrow
        possible |= wide
    references = frozenset(fact.reference for fact in required)
    tolerated = frozenset(_with_context(possible, chart)) - references
    return Gold(references, tolerated) if len(references) <= MOST_EVIDENCE else None


def no_evidence(chart: Chart, subjects: Iterable[Subject], period: Period) -> Gold | None:
    """None unless the chart is silent: it never mentions the subjects, or has them only outside the period."""
    return Gold() if all(_is_silent(chart, subject, period) for subject in subjects) else None


def _is_silent(chart: Chart, subject: Subject, period: Period) -> bool:
    if period == Period():
        return not is_mentioned(subject, chart)
    facts = facts_about(subject, chart).wide
    return bool(facts) and not any(map(period.may_hold, facts))


def _with_context(facts: set[Fact], chart: Chart) -> Iterator[str]:
    """An answer may add that the patient has died, and an order's drug may be named in a resource of its own."""
    if "deceasedDateTime" in chart.patient:
        yield f"Patient/{chart.patient['id']}"
    for fact in facts:
        yield fact.reference
        if medication := fact.resource.get("medicationReference"):
            yield medication["reference"].replace("urn:uuid:", "Medication/")
