"""Gives each subject of a question what was said only once for several."""

from collections.abc import Sequence
from dataclasses import replace

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.clauses import Clause
from gateway.memory.questions.shelves import is_kept_in
from gateway.memory.questions.subjects import Subject, subjects_in
from gateway.memory.questions.vocabulary import Concept

_PICKS = {"latest", "first", "highest", "lowest", "trend", "every", "average", "count", "current", "past", "worst"}


def subjects_of(clauses: Sequence[Clause]) -> list[Subject]:
    subjects: list[Subject] = []
    for clause in clauses:
        neighbours = [other for other in clauses if other is not clause and other.sentence == clause.sentence]
        if subjects and not clause.things and clause.says("for") and clause.says("it"):
            clause = replace(clause, things=subjects[-1].clause.things)
        subjects += subjects_in(_with_places(clause, neighbours))
    return [_with_the_rest(subject, subjects) for subject in subjects]


def _with_places(clause: Clause, neighbours: Sequence[Clause]) -> Clause:
    """As in "flu and tetanus shots", "allergic to peanuts or aspirin" and "drugs for diabetes or gout"."""
    if any(place.table == "shelves" for place in clause.places):
        return clause
    for other in neighbours:
        if other.things and (shared := [place for place in other.places if _reaches(place, other, clause)]):
            return replace(clause, places=clause.places + shared, typed=clause.typed + other.typed)
    return clause


def _reaches(place: Concept, lender: Clause, clause: Clause) -> bool:
    senses = [sense for token in clause.things for sense in token.senses if not sense.is_test]
    is_bare = not (clause.intents or clause.places)
    is_purpose = lender.says("for") and any(sense.table == "problems" for sense in senses)
    if is_bare and (is_purpose or place.title in ("allergies", "notes", "family history")):
        return True
    return place.table == "shelves" and any(is_kept_in(sense, place) for sense in senses)


def _with_the_rest(subject: Subject, subjects: Sequence[Subject]) -> Subject:
    """As in "the latest sodium and potassium before 2020"."""
    clause = subject.clause
    others = [other for other in subjects if other.clause.sentence == clause.sentence]
    alike = [other.clause for other in others if _kind(other) == _kind(subject)]
    # In "the latest A1c and the visits in 2020" the year is not the A1c's.
    lenders = [other.clause for other in others] if not clause.intents & {"current", "latest"} else []
    if not clause.is_dated:
        dated = next((each for each in [*lenders, *alike] if each.is_dated and (lenders or not each.intents)), clause)
        clause = replace(clause, periods=dated.periods, anchors=dated.anchors, reach=dated.reach)
    if not clause.intents & _PICKS:
        lender = next((each for each in alike if each.intents & _PICKS), clause)
        clause = replace(clause, intents=clause.intents | lender.intents, count=lender.count)
    return replace(subject, clause=replace(clause, typed=[word for other in others for word in other.clause.typed]))


def _kind(subject: Subject) -> str:
    return "tests" if subject.document in SERIES_DOCUMENTS else subject.document
