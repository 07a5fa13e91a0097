"""What a search index would cite: the top k resources by BM25, or by embedding behind type and date filters."""

import re
from collections.abc import Callable, Iterator

from rank_bm25 import BM25Okapi

from benchmarks.retrieval.charts import Chart
from benchmarks.retrieval.embedding import embed
from benchmarks.retrieval.passages import Passage, passages
from benchmarks.retrieval.questions import Question
from benchmarks.retrieval.scoring import Outcome, score

Ranker = Callable[[Question], list[Passage]]

CUT_OFFS = (1, 3, 5, 10, 20, 60)
_STOP_WORDS = """
a about all am an and any are as at be been by can could did do does each every for from give had has have he her him
his how i in is it list me my of on or patient please s she show tell that the there to us was we were what when
which with you
"""
_IGNORED = frozenset(_STOP_WORDS.split())


def bm25(chart: Chart) -> Ranker:
    candidates = passages(chart)
    index = BM25Okapi([_terms(passage.text) for passage in candidates])

    def rank(question: Question) -> list[Passage]:
        scored = zip(index.get_scores(_terms(question.text)), candidates, strict=True)
        return [passage for points, passage in sorted(scored, key=lambda pair: -pair[0]) if points > 0]

    return rank


def filtered_embeddings(chart: Chart) -> Ranker:
    """It is handed the question's true types and dates, which a real system would have to work out."""
    candidates = passages(chart)

    def rank(question: Question) -> list[Passage]:
        of_type = (passage for passage in candidates if not question.types or passage.fact.type in question.types)
        in_period = (passage for passage in of_type if question.period.may_hold(passage.fact))
        return sorted(in_period, key=lambda passage: -(embed(passage.topic) @ embed(question.text)))

    return rank


BASELINES = {"BM25": bm25, "Filtered embeddings": filtered_embeddings}


def run_baselines(by_chart: dict[Chart, list[Question]]) -> Iterator[tuple[str, list[Outcome]]]:
    """Each baseline twice: at the k that suits it best on these very questions, and at the largest."""
    for name, make_ranker in BASELINES.items():
        rankings = [each for chart, questions in by_chart.items() for each in _ranked(make_ranker(chart), questions)]
        by_cut_off = {k: [_outcome(question, ranking[:k]) for question, ranking in rankings] for k in CUT_OFFS}
        _, best = max((score(outcomes).f1, k) for k, outcomes in by_cut_off.items())
        for k in sorted({best, max(CUT_OFFS)}):
            yield f"{name}, k = {k}", by_cut_off[k]


def _ranked(rank: Ranker, questions: list[Question]) -> list[tuple[Question, list[Passage]]]:
    return [(question, rank(question)[: max(CUT_OFFS)]) for question in questions]


def _outcome(question: Question, found: list[Passage]) -> Outcome:
    cited = frozenset(passage.fact.reference for passage in found)
    return Outcome(question, cited, sum(len(passage.text) for passage in found))


def _terms(text: str) -> list[str]:
    # A number such as 4.1 stays whole, so that its digits match no date.
    words = re.findall(r"\w+(?:\.\d+)?", text.lower())
    return [word.removesuffix("s") for word in words if word not in _IGNORED]
