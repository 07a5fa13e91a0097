"""The conditions on a fact that only its page can settle: its time, standing, value, reason and text."""

import operator
from collections.abc import Collection
from dataclasses import dataclass

from fhir_mapping.pages.results import is_abnormal
from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.matching import Label, fits, fitting, is_said_in, key_of, without_denials
from gateway.memory.questions.picking import Pick, measure_of, unit_key
from gateway.memory.questions.searching import Item
from gateway.memory.questions.subjects import Subject, term_of
from gateway.memory.questions.timing import Timing
from gateway.memory.questions.tokens import Limit
from gateway.memory.questions.vocabulary import LITERAL, Concept

_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Sieve:
    subject: Subject
    pick: Pick
    timing: Timing
    names: Collection[str]
    """For a subject that is found by text, the names that fit it whatever their text."""

    def __call__(self, item: Item) -> bool:
        labels = Label(item.fact.name, item.document), Label(item.fact.reason, "problems")
        is_excluded = any(fits(term_of(token), label) for token in self.subject.clause.excluded for label in labels)
        is_wanted = self._stands(item) and self._has_the_value(item) and self._is_about_it(item)
        return is_wanted and not is_excluded and self.timing.admits(item)

    def _stands(self, item: Item) -> bool:
        if self.pick.standing == "any" or self.timing.moment == "span":
            return True
        return item.fact.has_ended == (self.pick.standing == "ended")

    def _has_the_value(self, item: Item) -> bool:
        if item.document not in SERIES_DOCUMENTS or not self.pick.sifts_values:
            return True
        clause = self.subject.clause
        is_flagged = "abnormal" not in clause.intents or is_abnormal(item.fact.flag)
        return is_flagged and all(_passes(item, limit, self.subject.part) for limit in clause.limits)

    def _is_about_it(self, item: Item) -> bool:
        subject = self.subject
        if not subject.terms:
            return not item.fact.name.startswith("Family history")
        if subject.part and all(measure.name for measure in item.fact.measures):
            return any(subject.part in measure.name.lower() for measure in item.fact.measures)
        return not subject.is_by_text or key_of(item.fact.name) in self.names or self._says_it(item)

    def _says_it(self, item: Item) -> bool:
        terms = self.subject.terms
        if phrases := [Concept(term.says, LITERAL) for term in terms if term.says]:
            return is_said_in(phrases, item.line.text)
        if not all(fits(term, Label(item.fact.name, item.document)) for term in terms if term.is_place):
            return False
        if item.document == "notes":
            texts = [item.fact.name, *(line.text for line in item.body)]
            text = " ".join(texts if self.pick.counts_denials else map(without_denials, texts))
            return is_said_in([term for term in terms if not term.is_place], text)
        reasons = [Label(reason, "problems") for reason in (item.fact.reason, *item.fact.reason.split(", "))]
        return bool(fitting(self.subject.reason, reasons))


def _passes(item: Item, limit: Limit, part: str) -> bool:
    """Of "above 140/90" either number will do. Units are never converted."""
    measures = item.fact.measures if len(limit.numbers) > 1 else [measure_of(item, part)]
    return any(
        _COMPARE[limit.comparison](measure.number, number)
        for measure, number in zip(measures, limit.numbers, strict=False)
        if measure and measure.number is not None and unit_key(limit.unit) in ("", unit_key(measure.unit))
    )
