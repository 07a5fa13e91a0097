"""Which of a chart's names a subject means."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from fhir_mapping.placement import REPORTED, SERIES_DOCUMENTS
from fhir_mapping.wording import one_line
from gateway.memory.questions.vocabulary import LITERAL, QUOTED, Concept, listed, word_list
from gateway.memory.questions.words import Phrase, phrase_of, root

_SPECIMENS = frozenset(phrase_of("urine urinary stool feces fecal csf fluid sputum saliva"))
_DOSE_FORMS = frozenset(phrase_of("mg ml hr oral tablet capsule injection injectable solution ophthalmic inhalation"))
_OF_BLOOD = frozenset(phrase_of("in of or blood serum plasma"))
_SMALL_WORDS = frozenset(phrase_of("a an and by for in of on or the to using with"))
# A name with one of these is about something short of the thing itself, and fits only if the question says so too.
_SHORT_OF_IT = [
    phrase_of(each) for each in listed("family history, referral, awaiting, pretransplant, counseling, at risk")
]
_DENIAL = re.compile(
    rf"(?i)\b(?:{'|'.join(word_list('denying'))}|negative for)\b.*?(?=\b(?:but|however|has|reports)\b|[.;:]|$)"
)
_SECOND_BEST = frozenset(phrase_of("suspected history education"))


class Label(NamedTuple):
    text: str
    document: str
    code: str = ""

    @property
    def key(self) -> str:
        return key_of(self.text)


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """Long names are stored cut short, so only their start is compared."""
    return one_line(name)[:150].casefold()


def fitting(terms: Sequence[Concept], labels: Iterable[Label]) -> list[Label]:
    found = [label for label in labels if _fits_all(terms, label)]
    found = [label for label in found if not _words(label.text) & (_SECOND_BEST - _said(terms))] or found
    if all(term.table == LITERAL for term in terms):
        found = [label for label in found if not _is_other_specimen(terms, label)] or found
        # A patient's own words are seldom just the name.
        if any(coverage(terms, label) == 1 for label in found):
            return [label for label in found if coverage(terms, label) == 1 or label.document == REPORTED]
    return found


def coverage(terms: Sequence[Concept], label: Label) -> float:
    """How much of a name the question gave."""
    if any(term.table != LITERAL for term in terms):
        return 1
    own = {root(word) for word in _words(label.text) - _SMALL_WORDS - _DOSE_FORMS - _OF_BLOOD if not word[0].isdigit()}
    return len(own & set(map(root, _said(terms)))) / len(own) if own else 1


def is_said_in(terms: Sequence[Concept], text: str) -> bool:
    """For a reason or a note, where a name's words must stand together."""
    words = phrase_of(text)
    return all(any(_is_in(each, words) for each in (term, *term.members)) for term in terms)


def without_denials(text: str) -> str:
    """A denial reaches to the end of its sentence, or to a word that turns it."""
    return _DENIAL.sub(".", text)


def fits(term: Concept, label: Label, is_alone: bool = True) -> bool:
    """Alone, "diabetes" does not mean "Neuropathy due to diabetes"; beside "neuropathy" it does."""
    phrase = phrase_of(label.text)
    if term.table == QUOTED:
        return phrase == term.names[0] or (label.document == REPORTED and _is_in(term, phrase))
    if term.title == "blood" and label.document in SERIES_DOCUMENTS:
        return _words(label.text).isdisjoint(_SPECIMENS)
    if label.code and label.code in listed(term.loinc):
        return True
    if term.only:
        return phrase in term.names
    is_head_only = is_alone and term.table == "problems" and not term.whole
    words = _words(label.text.partition(" due to ")[0] if is_head_only else label.text)
    if not words.isdisjoint(phrase_of(term.unless)):
        return False
    names = term.names if is_alone or term.table != "problems" else (*term.names, *term.wordings)
    is_named = phrase in term.wordings or any(_has_all(name, words, term.table == LITERAL) for name in names)
    return is_named or any(fits(member, label, is_alone) for member in term.members)


def _fits_all(terms: Sequence[Concept], label: Label) -> bool:
    words, said = _words(label.text), _said(terms)
    if any(words.issuperset(hedge) and not said.issuperset(hedge) for hedge in _SHORT_OF_IT):
        return False
    if _is_other_specimen(terms, label) and any(term.table != LITERAL for term in terms):
        return False
    # A test that is only done on urine need not say so in its name.
    is_implied = any(term.anywhere and "urine" in term.lay for term in terms)
    needed = [term for term in terms if not (is_implied and term.title == "urine")]
    return all(fits(term, label, is_alone=len(terms) == 1) for term in needed)


def _is_other_specimen(terms: Sequence[Concept], label: Label) -> bool:
    if label.document not in SERIES_DOCUMENTS or any(term.anywhere for term in terms):
        return False
    return not _words(label.text).isdisjoint(_SPECIMENS) and _said(terms).isdisjoint(_SPECIMENS)


def _said(terms: Sequence[Concept]) -> frozenset[str]:
    return frozenset(word for term in terms for name in term.names for word in name)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(phrase_of(text))


def _has_all(name: Phrase, words: frozenset[str], by_root: bool) -> bool:
    if by_root:
        return set(map(root, name)) <= set(map(root, words))
    return all(any(w.endswith(part[1:]) for w in words) if part[0] == "*" else part in words for part in name)


def _is_in(term: Concept, words: Phrase) -> bool:
    names = [*term.names, *(wording for wording in term.wordings if len("".join(wording)) > 3)]
    return any(words[at : at + len(name)] == name for name in names for at, word in enumerate(words) if word == name[0])
