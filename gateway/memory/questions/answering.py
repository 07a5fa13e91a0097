"""From the words of a question to the findings that answer it."""

from collections.abc import Collection
from itertools import pairwise

from gateway.memory.questions.catalogue import Catalogue
from gateway.memory.questions.clauses import clauses_of
from gateway.memory.questions.finding import Finder, Finding
from gateway.memory.questions.locating import is_named_in_full
from gateway.memory.questions.periods import Calendar
from gateway.memory.questions.sharing import subjects_of
from gateway.memory.questions.shelves import ANYWHERE
from gateway.memory.questions.subjects import Subject
from gateway.memory.questions.tokens import Token, Tokeniser, has_terminology
from gateway.memory.questions.vocabulary import LITERAL, QUOTED, word_list
from gateway.memory.traversal import Reading


def findings_for(reading: Reading, question: str, calendar: Calendar, own_name: Collection[str]) -> list[Finding]:
    """The question is read again as names come into view, since it may be quoting one of them."""
    finder = Finder(reading)

    def understood() -> tuple[list[Token], list[Subject]]:
        tokens = list(Tokeniser(calendar, finder.catalogue.quotable(), own_name).tokens(question))
        return tokens, subjects_of(clauses_of(tokens))

    for subject in understood()[1]:
        if subject.terms and subject.document != "notes":
            finder.catalogue.labels(subject.pools[0])
    tokens, subjects = understood()
    for pool in ANYWHERE:
        is_unmatched = has_terminology(question) and not any(t.table == QUOTED for s in subjects for t in s.terms)
        if not (is_unmatched or _may_be_quoting(finder.catalogue, tokens, subjects)):
            break
        finder.catalogue.labels(pool)
        tokens, subjects = understood()
    findings = [finder.find(subject) for subject in subjects]
    scraps = [later for earlier, later in pairwise(findings) if _is_scrap(finder.catalogue, earlier, later.subject)]
    return _without_asides([each for each in findings if each not in scraps])


def _may_be_quoting(catalogue: Catalogue, tokens: list[Token], subjects: list[Subject]) -> bool:
    """Whether some of the question is still unexplained, or explained only as several things run together."""
    explained = {term.title for subject in subjects if is_named_in_full(subject, catalogue) for term in subject.terms}
    has_unknown = any(
        token.kind == "unknown" and token.text.isalpha() and token.text not in explained for token in tokens
    )
    return has_unknown or not subjects or any(_is_compound(catalogue, subject) for subject in subjects)


def _is_compound(catalogue: Catalogue, subject: Subject) -> bool:
    named = [token for token in subject.clause.things if not any(sense.title == "blood" for sense in token.senses)]
    kinds = [place for place in subject.clause.places if place.title in ("tests", "screening", "admissions")]
    if any(term.table == QUOTED for term in subject.terms):
        return False
    if subject.is_guess or not named:
        return len(kinds) > 1 or any(term.table == "qualifiers" for term in subject.terms)
    is_one_phrase = len(named) + len(kinds) == 1
    return not is_one_phrase or (len(named[0].typed) > 1 and not is_named_in_full(subject, catalogue))


def _is_scrap(catalogue: Catalogue, earlier: Finding, subject: Subject) -> bool:
    """The tail of a name that the chart lacks, as in "Hep B, adult" or "CT of chest and abdomen", is no subject."""
    tables = {term.table for term in subject.terms if not term.is_place}
    if earlier.items or earlier.subject.clause.sentence != subject.clause.sentence or not earlier.subject.terms:
        return False
    return tables == {"qualifiers"} or (tables == {LITERAL} and not is_named_in_full(subject, catalogue))


def _without_asides(findings: list[Finding]) -> list[Finding]:
    """An aside such as "I am prepping for rounds" needs no reply beside a question that has one."""
    asides = [each for each in findings if each.subject.is_guess and not each.items]
    asides = [each for each in asides if each.subject.clause.typed[0] in word_list("setting_the_scene")]
    return [each for each in findings if each not in asides] or findings
