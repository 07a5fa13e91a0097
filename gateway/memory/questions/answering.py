"""From the words of a question to the findings that answer it."""

from collections.abc import Collection
from datetime import date

from gateway.memory.questions.clauses import clauses_of
from gateway.memory.questions.finding import Finder, Finding
from gateway.memory.questions.subjects import ANYWHERE, LITERAL, Subject, subjects_of
from gateway.memory.questions.tokens import Tokeniser
from gateway.memory.traversal import Reading


def findings_for(reading: Reading, question: str, today: date, own_name: Collection[str]) -> list[Finding]:
    """The question is read again as names come into view, since it may be quoting one of them."""
    finder = Finder(reading)

    def understood() -> list[Subject]:
        return subjects_of(clauses_of(Tokeniser(today, finder.catalogue.quotable(), own_name).tokens(question)))

    subjects = understood()
    likely = [subject.pools[0] for subject in subjects if subject.terms and subject.document != "notes"]
    for pool in likely:
        finder.catalogue.labels(pool)
    subjects = understood() if likely else subjects
    for pool in ANYWHERE:
        if not any(_may_be_quoting(finder, subject) for subject in subjects):
            break
        finder.catalogue.labels(pool)
        subjects = understood()
    return [finder.find(subject) for subject in subjects]


def _may_be_quoting(finder: Finder, subject: Subject) -> bool:
    has_own_words = any(term.table in (LITERAL, "qualifiers") for term in subject.terms)
    return has_own_words and subject.document != "notes" and not finder.is_named_in_full(subject)
