"""Which of the chart's own names a subject stands for, and on which shelves they are."""

from collections.abc import Sequence

from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.catalogue import Catalogue
from gateway.memory.questions.matching import Label, coverage, fits, fitting
from gateway.memory.questions.shelves import Pool
from gateway.memory.questions.subjects import Subject
from gateway.memory.questions.vocabulary import LITERAL, QUOTED

_LEAST_COVERAGE = 0.34
_LONG_WORD = 8
_RELATED_SHOWN = 5


def labels_of(subject: Subject, catalogue: Catalogue, pool: Pool) -> list[Label]:
    return fitting(subject.terms, catalogue.labels(pool))


def is_named_in_full(subject: Subject, catalogue: Catalogue) -> bool:
    return subject.document == "notes" or any(_best_coverage(subject, catalogue, pool) == 1 for pool in subject.pools)


def pools_to_search(subject: Subject, catalogue: Catalogue) -> Sequence[Pool]:
    """With nothing to say where to look, the pool whose name the question gave most fully."""
    if not subject.is_guess:
        return subject.pools
    # One short word of a long name is more likely chance than meant.
    is_telling = any(len(term.title) >= _LONG_WORD and not term.title.endswith("ing") for term in subject.terms)
    best, best_coverage = list[Pool](), 0 if is_telling else _LEAST_COVERAGE
    for pool in subject.pools:
        if best_coverage < 1 and (covered := _best_coverage(subject, catalogue, pool)) > best_coverage:
            best, best_coverage = [pool], covered
    return best


def name_groups(subject: Subject, catalogue: Catalogue, pool: Pool) -> list[set[str] | None]:
    """The names to look for, None being any. "The latest" of several tests is the latest of each group."""
    if not subject.terms or subject.is_by_text:
        return [None]
    labels = labels_of(subject, catalogue, pool)
    keys, members = {label.key for label in labels}, [member for term in subject.terms for member in term.members]
    is_one_test = any(term.table == QUOTED or (term.is_test and not term.panel) for term in subject.terms)
    if pool[0] not in SERIES_DOCUMENTS or (is_one_test and not members):
        groups = [keys]
    else:
        groups = [{label.key for label in labels if fits(m, label)} for m in members] or [{key} for key in sorted(keys)]
    return [group for group in groups if group]


def related_names(subject: Subject, catalogue: Catalogue) -> list[str]:
    """What the chart has instead, such as a total calcium for an ionised one. It is named but not cited."""
    known = [term for term in subject.terms if term.table != LITERAL]
    if not known or subject.is_by_text:
        return []
    needed = [known[-1], *(term for term in known if term.is_place)]
    names = [each.text for each in catalogue.labels(subject.pools[0]) if all(fits(t, each, False) for t in needed)]
    if subject.document == "medications":
        names += [f"an allergy to {each.text}" for each in labels_of(subject, catalogue, ("allergies",))]
    return list(dict.fromkeys(names))[:_RELATED_SHOWN]


def _best_coverage(subject: Subject, catalogue: Catalogue, pool: Pool) -> float:
    return max((coverage(subject.terms, label) for label in labels_of(subject, catalogue, pool)), default=0)
