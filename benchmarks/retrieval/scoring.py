"""Recall, precision and reading, averaged over questions."""

from dataclasses import dataclass
from statistics import harmonic_mean, mean, median

from benchmarks.retrieval.kinds import TIERS
from benchmarks.retrieval.questions import Question

HEADER = """\
| System | Tier | Questions | Recall | Precision | Unanswerable with citations | Median read |
|---|---|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Outcome:
    question: Question
    cited: frozenset[str]
    characters_read: int

    @property
    def missed(self) -> frozenset[str]:
        return self.question.gold.required - self.cited

    @property
    def surplus(self) -> frozenset[str]:
        return self.cited - self.question.gold.required - self.question.gold.tolerated

    @property
    def recall(self) -> float:
        return 1 - len(self.missed) / len(self.question.gold.required)

    @property
    def precision(self) -> float:
        """Citing nothing scores 0, so that silence cannot raise the average."""
        right = len(self.cited & self.question.gold.required)
        return right / (right + len(self.surplus)) if right else 0


@dataclass(frozen=True)
class Score:
    """Recall and precision cover the answerable questions. A figure with no question behind it is None."""

    questions: int
    recall: float | None
    precision: float | None
    unfounded: int | None
    share_read: float

    @property
    def f1(self) -> float:
        return harmonic_mean([self.recall or 0, self.precision or 0])


def score(outcomes: list[Outcome]) -> Score:
    answerable = [outcome for outcome in outcomes if outcome.question.gold.required]
    unanswerable = [outcome for outcome in outcomes if not outcome.question.gold.required]
    return Score(
        questions=len(outcomes),
        recall=mean(outcome.recall for outcome in answerable) if answerable else None,
        precision=mean(outcome.precision for outcome in answerable) if answerable else None,
        unfounded=sum(bool(outcome.cited) for outcome in unanswerable) if unanswerable else None,
        share_read=median(outcome.characters_read / outcome.question.chart.json_characters for outcome in outcomes),
    )


def table_rows(system: str, outcomes: list[Outcome]) -> str:
    tiers = {tier: [outcome for outcome in outcomes if outcome.question.tier == tier] for tier in TIERS}
    return "\n".join(_row(system, tier, score(some)) for tier, some in (tiers | {"all": outcomes}).items() if some)


def _row(system: str, tier: str, score: Score) -> str:
    figures = [(score.recall, ".3f"), (score.precision, ".3f"), (score.unfounded, "d"), (score.share_read, ".3%")]
    cells = ("" if figure is None else format(figure, style) for figure, style in figures)
    return f"| {system} | {tier} | {score.questions} | {' | '.join(cells)} |"


def describe_miss(outcome: Outcome) -> str:
    question = outcome.question
    labels = {fact.reference: f"{fact.name} {fact.status} {fact.start or ''}" for fact in question.chart.facts}
    lines = [f"{question.text}  [{question.tier}, {question.kind}, patient {question.chart.patient['id']}]"]
    for heading, references in (("missed", sorted(outcome.missed)), ("surplus", sorted(outcome.surplus))):
        lines += [f"  {heading} {reference} {labels.get(reference, '')}" for reference in references[:3]]
        lines += [f"  and {len(references) - 3} more"] if len(references) > 3 else []
    return "\n".join(lines)
