"""Whether medicines are collected, and whether they are taken. The two are reported apart."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from msgspec import Struct

from connectors.contracts import Demographics, Dispense, Dose, Line, MedicationOrder, PharmacyConnector
from skills.arithmetic.coverage import Fill, days_covered
from skills.arithmetic.limits import ADULT_YEARS
from skills.arithmetic.rounding import rounded
from skills.assessment import Assessment, Freshness
from skills.contract import NotAssessable, Now, skill
from skills.medications.formulary import DRUGS, day_text, is_for, order_line
from skills.tables import Table, Tables


class CoverageRules(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    period_days: int
    fewest_days: int
    fewest_fill_dates: int
    adherent_percent: int
    stricter_percent: dict[str, int]
    treatments: list[list[str]]


class DoseRules(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    days: int
    missed_for_concern: int
    silent_days_for_concern: int


class Barrier(Struct, frozen=True, forbid_unknown_fields=True):
    reason: str
    plan: str
    is_for_pharmacist: bool = False


class SupportRules(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    monitor_every_hours: float
    monitor_for_days: int
    many_medicines: int
    alarming: str
    barriers: list[Barrier]


class AdherenceRules(Struct, frozen=True, forbid_unknown_fields=True):
    coverage: CoverageRules
    doses: DoseRules
    support: SupportRules


ADHERENCE = Table("adherence", AdherenceRules)


class Coverage(Assessment, frozen=True):
    percent: Decimal
    is_concern: bool


class DosesTaken(Assessment, frozen=True):
    taken: int
    missed: int
    is_concern: bool


class Adherence(Struct, frozen=True):
    order: Line
    dispensing: Coverage | NotAssessable
    doses: DosesTaken | NotAssessable


class AdherenceReview(Struct, frozen=True, tag=True):
    concerns: tuple[str, ...]
    orders: tuple[Adherence, ...]


@skill()
def check_medication_adherence(
    pharmacy: PharmacyConnector, patient: Demographics, tables: Tables, now: Now, freshness: Freshness
) -> AdherenceReview | NotAssessable:
    """For each regular medicine, give the proportion of days covered and the last week's missed doses."""
    if failure := freshness.failure(pharmacy):
        return failure
    rules, orders = tables[ADHERENCE], regular_orders(pharmacy)
    dispenses = pharmacy.dispenses(now - timedelta(days=rules.coverage.period_days))
    record = _Record(dispenses, pharmacy.doses(now - timedelta(days=rules.doses.days)), patient, tables, now)
    if not orders:
        return NotAssessable("the chart has no current order for a regular medicine")
    reviewed = [record.adherence(order) for order in orders]
    assessed = [(o, a) for o, each in zip(orders, reviewed, strict=True) for a in (each.dispensing, each.doses)]
    if all(isinstance(each, NotAssessable) for _, each in assessed):
        return NotAssessable("no current medicine has enough dispenses, or a recent dose, on record")
    concerns = (f"{o.drug}: {a.summary}" for o, a in assessed if not isinstance(a, NotAssessable) and a.is_concern)
    return AdherenceReview(tuple(dict.fromkeys(concerns)), tuple(reviewed))


def regular_orders(pharmacy: PharmacyConnector) -> list[MedicationOrder]:
    current = pharmacy.current_orders()
    return [each for each in current if each.status in ("active", "unknown") and not each.is_as_needed]


@dataclass(frozen=True)
class _Record:
    dispenses: list[Dispense]
    doses: list[Dose]
    patient: Demographics
    tables: Tables
    now: datetime

    def adherence(self, order: MedicationOrder) -> Adherence:
        return Adherence(order_line(order, self.now), self._coverage(order), self._taken(order))

    def _coverage(self, order: MedicationOrder) -> Coverage | NotAssessable:
        rules, filled = self.tables[ADHERENCE].coverage, self._filled(order)
        if self.patient.is_under(ADULT_YEARS):
            return NotAssessable("the measure is for adults")
        if not all(each.days_supply for each in filled):
            return NotAssessable("a dispense does not say how many days it supplies")
        fills = [Fill(e.at.astimezone(self.now.tzinfo).date(), e.days_supply or 0, drug) for e, drug in filled.items()]
        if len({fill.day for fill in fills}) < max(rules.fewest_fill_dates, 1):
            return NotAssessable(f"it needs dispenses on {rules.fewest_fill_dates} dates")
        covered, days = days_covered(fills, self.now.date())
        if days < rules.fewest_days:
            return NotAssessable(f"it needs {rules.fewest_days} days since the first dispense")
        percent, target = rounded(100 * covered / days, 1), self._target(order)
        summary = f"Dispenses cover {covered} of {days} days, {percent}%; adherent is {target}% or more."
        inputs = (Line(f"{e.drug}, {e.days_supply} days, {day_text(e.at, self.now)}", (e.citation,)) for e in filled)
        return Coverage(summary, rules.source, tuple(inputs), percent, is_concern=percent < target)

    def _filled(self, order: MedicationOrder) -> dict[Dispense, str]:
        """The dispenses of the order's treatment, each with its ingredient."""
        formulary, treatments = self.tables[DRUGS], self.tables[ADHERENCE].coverage.treatments
        treatment = [name for group in treatments if formulary.ingredients(order.drug, group) for name in group]
        own = "".join(formulary.ingredients(order.drug, treatment))
        held = {each: "".join(formulary.ingredients(each.drug, treatment)) for each in self.dispenses}
        return {each: ingredient or own for each, ingredient in held.items() if ingredient or is_for(order, each)}

    def _target(self, order: MedicationOrder) -> int:
        rules, formulary = self.tables[ADHERENCE].coverage, self.tables[DRUGS]
        stricter = (
            percent for name, percent in rules.stricter_percent.items() if formulary.ingredients(order.drug, [name])
        )
        return max(stricter, default=rules.adherent_percent)

    def _taken(self, order: MedicationOrder) -> DosesTaken | NotAssessable:
        """Silence is neither a missed dose nor a taken one. Nor is a dose that staff withheld the patient's miss."""
        rules = self.tables[ADHERENCE].doses
        doses = [each for each in self.doses if is_for(order, each) and (each.was_taken or each.is_patient_reported)]
        if not doses:
            return NotAssessable(f"no dose was confirmed or reported missed in {rules.days} days")
        missed = sum(not each.was_taken for each in doses)
        taken, days = len(doses) - missed, timedelta(days=rules.days)
        due = int(min(days, self.now - (order.ordered or self.now - days)).days * (order.doses_per_day or 0))
        summary = f"In {rules.days} days, doses taken: {taken}; missed: {missed}"
        summary += f"; unaccounted for: {due - len(doses)}." if due > len(doses) else "."
        inputs = (
            Line(f"{'Taken' if e.was_taken else 'Missed'} {day_text(e.at, self.now)}", (e.citation,)) for e in doses
        )
        return DosesTaken(summary, rules.source, tuple(inputs), taken, missed, missed >= rules.missed_for_concern)
