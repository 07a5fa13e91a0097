from collections import Counter
from datetime import date
from pathlib import Path

import pytest

from benchmarks.retrieval.charts import Chart, read_charts
from benchmarks.retrieval.gold import Gold, evidence, no_evidence
from benchmarks.retrieval.periods import Period, before
from benchmarks.retrieval.picks import active, every, highest, last_three, latest
from benchmarks.retrieval.questions import Question, draw_questions
from benchmarks.retrieval.scoring import Outcome, Score, score
from benchmarks.retrieval.subjects import facts_about
from benchmarks.retrieval.wording import read_wordings
from tests.samples import SYNTHEA, patient

SUBJECTS = read_wordings("dev").subjects
POTASSIUM, SODIUM = SUBJECTS["test"]["potassium"], SUBJECTS["test"]["sodium"]


def concept(display, code="0"):
    return {"coding": [{"code": code, "display": display}]}


def result(id, code, value, at):
    facts = {"code": concept("Potassium", code), "valueQuantity": {"value": value, "unit": "mmol/L"}}
    return {"resourceType": "Observation", "id": id, "effectiveDateTime": at, **facts}


def order(id, drug, status):
    return {"resourceType": "MedicationRequest", "id": id, "status": status, "medicationCodeableConcept": concept(drug)}


STAY = {"start": "2020-03-01T09:00:00-05:00", "end": "2020-03-04T09:00:00-05:00"}
CHART = Chart(
    Path(),
    [
        patient(),
        # In UTC this one is already in 2020.
        result("new-year", "2823-3", 5.9, "2019-12-31T22:00:00-05:00"),
        result("admitted", "2823-3", 4.4, "2020-03-01T08:00:00-05:00"),
        result("serum", "2823-3", 4.1, "2021-06-01T08:00:00-04:00"),
        result("blood", "6298-4", 4.2, "2021-06-01T12:00:00+00:00"),
        {"resourceType": "Encounter", "id": "stay", "class": {"code": "IMP"}, "period": STAY},
        order("old", "lisinopril 5 MG", "stopped"),
        order("new", "lisinopril 10 MG", "active"),
        order("maybe", "metoprolol 50 MG", "active"),
    ],
)
BEFORE_STAY = before(facts_about(SUBJECTS["visit"]["admission"], CHART), "")


def year(number):
    return Period(date(number, 1, 1), date(number, 12, 31))


def ids(references):
    return " ".join(sorted(reference.partition("/")[2] for reference in references))


@pytest.mark.parametrize(
    ("subject", "pick", "period", "required", "tolerated"),
    [
        (POTASSIUM, latest, Period(), "blood serum", ""),
        (POTASSIUM, highest, Period(), "new-year", ""),
        (POTASSIUM, every, year(2019), "new-year", ""),
        (POTASSIUM, every, year(2020), "admitted", ""),
        (POTASSIUM, every, BEFORE_STAY, "new-year", "admitted stay"),
        (SUBJECTS["drug_class"]["antihypertensives"], active, Period(), "new", "maybe"),
    ],
)
def test_the_right_evidence(subject, pick, period, required, tolerated):
    gold = evidence(CHART, [(subject, pick)], period)
    assert (ids(gold.required), ids(gold.tolerated)) == (required, tolerated)


@pytest.mark.parametrize(("pick", "period"), [(latest, BEFORE_STAY), (last_three, Period()), (every, year(2018))])
def test_a_question_with_a_debatable_answer_or_none_is_not_asked(pick, period):
    assert evidence(CHART, [(POTASSIUM, pick)], period) is None


def test_a_question_is_unanswerable_only_where_the_chart_is_silent():
    assert no_evidence(CHART, [SODIUM], Period()) == no_evidence(CHART, [POTASSIUM], year(2018)) == Gold()
    assert no_evidence(CHART, [POTASSIUM], Period()) is no_evidence(CHART, [POTASSIUM], year(2019)) is None


def outcome(required, tolerated, cited):
    question = Question("", CHART, "", "", Gold(frozenset(required), frozenset(tolerated)), frozenset(), Period())
    return Outcome(question, frozenset(cited), CHART.json_characters)


def test_scores_are_means_over_questions_and_silence_earns_no_precision():
    partly_right, silent = outcome("abcd", "t", "atx"), outcome("a", "", "")
    outcomes = [partly_right, silent, outcome("", "", "x"), outcome("", "", "")]
    assert score(outcomes) == Score(questions=4, recall=1 / 8, precision=1 / 4, unfounded=1, share_read=1)


@pytest.mark.parametrize("name", ["dev", "held_out"])
def test_the_fixtures_alone_fill_every_tier(name):
    wordings = read_wordings(name)
    tiers = Counter(
        question.tier for question in draw_questions(wordings, read_charts([SYNTHEA], wordings.patients), 1)
    )
    assert len(tiers) == 4
    assert min(tiers.values()) >= 50
    assert tiers.total() - tiers["unanswerable"] >= 300


def test_the_sets_share_no_patient_and_no_question():
    dev, held_out = read_wordings("dev"), read_wordings("held_out")
    shared = [kind for kind in dev.questions if set(dev.questions[kind]) & set(held_out.questions[kind])]
    assert not shared
    assert set(dev.patients).isdisjoint(held_out.patients)
