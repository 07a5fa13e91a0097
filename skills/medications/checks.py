"""Interactions and renal dosing. The rules are few, so finding nothing never means that there is nothing."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product
from typing import get_args

from msgspec import Struct

from connectors.contracts import Demographics, LabConnector, Line, PharmacyConnector, paragraph
from skills.arithmetic.rounding import rounded
from skills.assessment import Assessment, Freshness
from skills.contract import NotAssessable, Now, skill
from skills.kidneys import Kidneys
from skills.medications.formulary import DRUGS, DrugRule, Formulary, Grade, day_text, is_for, order_text
from skills.tables import Tables

DISPENSES_SOUGHT = timedelta(days=730)
_NO_DRUGS = NotAssessable("the chart has no current order or recent dose, which does not show that nothing is taken")


class DrugFinding(Struct, frozen=True):
    grade: Grade
    ingredients: tuple[str, ...]
    advice: str
    source: str
    drugs: tuple[Line, ...]
    hold: tuple[str, ...] | None = None
    """The classes or ingredients that should give way. None stands for whichever was ordered last."""

    @property
    def headline(self) -> str:
        return f"{self.grade.capitalize()}, {' with '.join(self.ingredients)}: {self.advice}"

    @property
    def lines(self) -> tuple[Line, ...]:
        return paragraph(f"{self.headline} ({self.source})"), *self.drugs


class DrugReview(Assessment, frozen=True):
    findings: tuple[DrugFinding, ...]
    unchecked: tuple[str, ...]
    """The drugs that no rule knows."""


@dataclass(frozen=True)
class Exposure:
    """A current order, or a recent dose of something that has none."""

    drug: str
    line: Line
    hours_ago: float = 0


@skill()
def check_drug_interactions(
    pharmacy: PharmacyConnector, tables: Tables, now: Now, freshness: Freshness
) -> DrugReview | NotAssessable:
    """Check current orders and recent doses against a short list of serious interactions."""
    formulary = tables[DRUGS]
    rules = formulary.interactions.values()
    if failure := freshness.failure(pharmacy):
        return failure
    exposures = _exposures(pharmacy, rules, now)
    return _review(exposures, rules, formulary, applicable=rules) if exposures else _NO_DRUGS


@skill()
def check_renal_dosing(
    pharmacy: PharmacyConnector,
    labs: LabConnector,
    patient: Demographics,
    tables: Tables,
    now: Now,
    freshness: Freshness,
) -> DrugReview | NotAssessable:
    """Check metformin and NSAIDs against the patient's kidney function."""
    formulary, kidneys = tables[DRUGS], Kidneys(labs, patient, tables, now)
    rules = formulary.renal.values()
    if failure := freshness.failure(pharmacy):
        return failure
    if not (exposures := _exposures(pharmacy, rules, now)):
        return _NO_DRUGS
    if kidneys.circumstances.is_on_dialysis:
        egfr, basis, inputs = 0, "The patient is on dialysis.", tuple[Line, ...]()
    elif isinstance(function := kidneys.function, NotAssessable):
        return function
    else:
        egfr, basis, inputs = int(rounded(function.egfr)), function.summary, function.inputs
    applicable = [rule for rule in rules if rule.egfr is None or rule.egfr[0] <= egfr <= rule.egfr[1]]
    review = _review(exposures, rules, formulary, applicable)
    return DrugReview(
        f"{basis} {review.summary}", review.rule, inputs + review.inputs, review.findings, review.unchecked
    )


def _exposures(pharmacy: PharmacyConnector, rules: Collection[DrugRule], now: datetime) -> list[Exposure]:
    orders, dispenses = pharmacy.current_orders(), pharmacy.dispenses(now - DISPENSES_SOUGHT)
    exposures = []
    for order in orders:
        last = next((each for each in dispenses if is_for(order, each)), None)
        dispensed = f"last dispensed {day_text(last.at, now)}" if last else "no dispense on record"
        cites = (order.citation, last.citation) if last else (order.citation,)
        exposures.append(Exposure(order.drug, Line(f"{order_text(order, now)}, {dispensed}", cites)))
    doses = pharmacy.doses(now - timedelta(hours=max((rule.hours for rule in rules), default=0)))
    unordered = (dose for dose in doses if dose.was_taken and not any(is_for(order, dose) for order in orders))
    for dose in {dose.drug: dose for dose in reversed(list(unordered))}.values():
        line = Line(f"{dose.drug}, taken {day_text(dose.at, now)}, with no current order", (dose.citation,))
        exposures.append(Exposure(dose.drug, line, (now - dose.at) / timedelta(hours=1)))
    return exposures


def _review(
    exposures: list[Exposure], rules: Collection[DrugRule], formulary: Formulary, applicable: Collection[DrugRule]
) -> DrugReview:
    findings = [finding for rule in applicable for finding in _findings(rule, exposures, formulary)]
    findings.sort(key=lambda finding: get_args(Grade).index(finding.grade))
    known = {name for rule in rules for names in rule.drugs for name in names}
    checked = [each for each in exposures if formulary.ingredients(each.drug, known)]
    unchecked = tuple(dict.fromkeys(each.drug for each in exposures if each not in checked))
    found = " ".join(finding.headline for finding in findings) or f"None of the {len(rules)} rules matched."
    summary = f"{found} These rules are not a complete check." + f" Not checked: {'; '.join(unchecked)}." * bool(
        unchecked
    )
    sources = "; ".join(dict.fromkeys(each.source for each in findings)) or "Chartgate's table of drugs"
    return DrugReview(summary, sources, tuple(each.line for each in checked), tuple(findings), unchecked)


def _findings(rule: DrugRule, exposures: list[Exposure], formulary: Formulary) -> Iterator[DrugFinding]:
    """One for each combination of ingredients, however many orders there are for each."""
    recent = [each for each in exposures if each.hours_ago <= rule.hours]
    slots = [
        dict.fromkeys(i for each in recent for i in formulary.ingredients(each.drug, names)) for names in rule.drugs
    ]
    combinations = {frozenset(chosen): chosen for chosen in product(*slots) if len(set(chosen)) == len(chosen)}
    for ingredients in combinations.values():
        drugs = tuple(each.line for each in recent if formulary.ingredients(each.drug, ingredients))
        yield DrugFinding(rule.grade, ingredients, rule.advice, rule.source, drugs, rule.hold)
