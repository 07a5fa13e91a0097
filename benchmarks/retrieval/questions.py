"""Draws questions at random from a set of wordings, and keeps those whose evidence is beyond dispute."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from random import Random

from benchmarks.retrieval.charts import Chart
from benchmarks.retrieval.gold import Gold, evidence, no_evidence
from benchmarks.retrieval.kinds import EVENT, TIERS, Kind
from benchmarks.retrieval.periods import Period, before, calendar_periods, since
from benchmarks.retrieval.picks import earliest, latest
from benchmarks.retrieval.subjects import Readings, Subject, facts_about
from benchmarks.retrieval.wording import Wordings

QUESTIONS_PER_TIER = {"one fact": 130, "period or list": 130, "longitudinal": 130, "unanswerable": 60}
DRAWS_PER_KIND = 3000
PRONOUNS = {"female": {"he": "she", "his": "her", "him": "her"}, "male": {"he": "he", "his": "his", "him": "him"}}


@dataclass(frozen=True)
class Question:
    """Only `text` and the chart are for Chartgate. `types` and `period` are the embedding baseline's filters."""

    text: str
    chart: Chart
    tier: str
    kind: str
    gold: Gold
    types: frozenset[str]
    period: Period


def draw_questions(wordings: Wordings, charts: list[Chart], seed: int) -> list[Question]:
    return [question for tier in TIERS for question in _tier(wordings, charts, seed, tier)]


def _tier(wordings: Wordings, charts: list[Chart], seed: int, tier: str) -> Iterator[Question]:
    """The kinds take turns, so that the easily drawn ones do not crowd out the rest."""
    kinds = (kind for kind in TIERS[tier] if kind.name in wordings.questions)
    streams = [_Drawing(wordings, tier, kind, seed).questions(charts) for kind in kinds]
    return islice(filter(None, chain.from_iterable(zip_longest(*streams))), QUESTIONS_PER_TIER[tier])


class _Drawing:
    """Questions of one kind."""

    def __init__(self, wordings: Wordings, tier: str, kind: Kind, seed: int) -> None:
        self._wordings, self._tier, self._kind = wordings, tier, kind
        self._random = Random(f"{seed} {tier} {kind.name}")

    def questions(self, charts: list[Chart]) -> Iterator[Question]:
        asked = set()
        for _ in range(DRAWS_PER_KIND):
            question = self._question(self._random.choice(charts))
            if question and (key := (question.chart, question.gold.required or question.text)) not in asked:
                asked.add(key)
                yield question

    def _question(self, chart: Chart) -> Question | None:
        drawn = {slot: self._subject(slot.removeprefix("other_")) for slot in self._kind.picks}
        subjects = [subject for subject, _ in drawn.values()]
        period, phrase = self._period(chart, subjects)
        if not period or len(set(subjects)) < len(subjects) or not (gold := self._gold(chart, subjects, period)):
            return None
        text = self._text(chart, phrase, {slot: name for slot, (_, name) in drawn.items()})
        types = frozenset(subject.type for subject in subjects)
        return Question(text, chart, self._tier, self._kind.name, gold, types, period)

    def _gold(self, chart: Chart, subjects: list[Subject], period: Period) -> Gold | None:
        if self._tier == "unanswerable":
            return no_evidence(chart, subjects, period)
        return evidence(chart, zip(subjects, self._kind.picks.values(), strict=True), period)

    def _text(self, chart: Chart, period: str, names: dict[str, str]) -> str:
        template = self._random.choice(self._wordings.questions[self._kind.name])
        pronouns = PRONOUNS[chart.patient["gender"]]
        return template.format(period=period, **names, **pronouns)

    def _subject(self, group: str) -> tuple[Subject, str]:
        names = self._wordings.names[group]
        key = self._random.choice(list(names))
        return self._wordings.subjects[group][key], self._random.choice(names[key])

    def _period(self, chart: Chart, subjects: list[Subject]) -> tuple[Period | None, str]:
        if not self._kind.periods:
            return Period(), ""
        name = self._random.choice(self._kind.periods)
        period = (self._around_event if name in EVENT else self._on_calendar)(chart, subjects[0], name)
        if not period or name not in self._wordings.periods:
            return None, ""
        template = self._random.choice(self._wordings.periods[name])
        return period, template.format(**period.slots, **PRONOUNS[chart.patient["gender"]])

    def _on_calendar(self, chart: Chart, subject: Subject, name: str) -> Period | None:
        facts = chart.facts if self._tier == "unanswerable" else facts_about(subject, chart).narrow
        if not facts or not (days := self._random.choice(facts).days):
            return None
        return calendar_periods(days[0], chart.asked_at.date(), self._random).get(name)

    def _around_event(self, chart: Chart, subject: Subject, name: str) -> Period | None:
        side, event = name.split("_")
        period = (before if side == "before" else since)(*self._event(chart, event))
        # A period that leaves nothing out would not show whether it was understood.
        return period if period and not all(map(period.may_hold, facts_about(subject, chart).narrow)) else None

    def _event(self, chart: Chart, event: str) -> tuple[Readings, str]:
        if event == "admission":
            return Readings(*map(latest, facts_about(self._wordings.subjects["visit"]["admission"], chart))), ""
        subject, wording = self._subject("drug" if event == "drug" else "problem")
        return Readings(*map(earliest, facts_about(subject, chart))), wording
