"""One specialist tells the care plan of a new order, and each of the others weighs it against its own treatment."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import cast

from connectors.contracts import (
    Demographics,
    LabConnector,
    Line,
    Measurement,
    MedicationOrder,
    PharmacyConnector,
    paragraph,
)
from skills.assessment import Freshness, summary_lines
from skills.contract import Agent, Chart, Now, Priority, Writing, skill
from skills.entries import NewOrder, TreatmentChange
from skills.kidneys import Kidneys
from skills.medications.checks import DrugFinding, DrugReview, check_drug_interactions, check_renal_dosing
from skills.medications.formulary import DRUGS, order_line
from skills.result_note import POTASSIUM_DRUGS
from skills.tables import Tables
from skills.team.pages import approved_changes, open_entries
from skills.team.specialties import NEPHROLOGY, PHARMACY, SPECIALTIES, specialty_of

CONFLICT = "conflict: "

_NO_HOLD = "Monitor. This finding alone calls for no hold, and lifts none"


@skill(reads=("plans",), writes=("plans",))
def note_new_orders(
    pharmacy: PharmacyConnector, patient: Demographics, chart: Chart, agent: Agent, tables: Tables, now: Now
) -> None:
    """Enter in the care plan each new order for a drug of this agent's specialty."""
    since = now - timedelta(days=tables[SPECIALTIES].fresh_days)
    fresh = (each for each in pharmacy.current_orders() if each.ordered and each.ordered >= since)
    own = {each.drug: each for each in reversed(list(fresh)) if specialty_of(each.drug, tables) == agent.specialty}
    closed = [each.page.entry for each in chart.decisions("plans")] if own else []
    for drug, order in () if patient.is_deceased else own.items():
        if (entry := NewOrder(order.citation.id)) not in closed:
            lines = (order_line(order, now),)
            chart.append(Writing("plans", f"New order: {drug}", lines, key=f"order: {drug}", entry=entry))


@skill(reads=("plans", "consults", "proposals"), writes=("plans", "consults"))
def assess_new_orders(
    pharmacy: PharmacyConnector,
    labs: LabConnector,
    patient: Demographics,
    chart: Chart,
    agent: Agent,
    tables: Tables,
    now: Now,
) -> None:
    """Weigh each new order in the care plan against this specialty's treatment, and raise any conflict."""
    specialist = _Specialist(agent.specialty, pharmacy, Kidneys(labs, patient, tables, now), tables, now)
    since = now - timedelta(days=tables[SPECIALTIES].fresh_days)
    for _, news in open_entries(chart, "plans", NewOrder):
        order = specialist.orders.get(news.order)
        if not (order and order.ordered and order.ordered >= since):
            continue
        findings, title = specialist.findings(order), f"{agent.specialty.capitalize()} on {order.drug}"
        consult = Writing("consults", title, specialist.assessment(order, findings), key=news.order)
        if consult.lines and consult not in assessments_of(chart, (news.order,)):
            chart.append(consult)
        for conflict in (specialist.conflict(order, each) for each in findings if each.grade != "advisory"):
            if not _is_known(chart, conflict, set(specialist.orders)):
                chart.append(conflict)


def assessments_of(chart: Chart, orders: tuple[str, ...]) -> list[Writing]:
    """Each specialist's latest."""
    latest = {page.title: page for order in orders for page in reversed(chart.past_pages("consults", order))}
    return [latest[title] for title in sorted(latest)]


def _is_known(chart: Chart, conflict: Writing, current_orders: set[str]) -> bool:
    """It is in the plan, or a clinician has closed it, or has approved the very hold that it would ask for."""
    ours = cast(TreatmentChange, conflict.entry)
    pages = [*chart.open_pages("plans"), *(each.page for each in chart.decisions("plans"))]
    theirs = (page.entry for page in pages if page.key == conflict.key)
    holds = (change.held for by, change in approved_changes(chart, current_orders) if by.page.key == conflict.key)
    is_held = bool(ours.held) and ours.held in holds
    return is_held or any(isinstance(each, TreatmentChange) and each.orders == ours.orders for each in theirs)


@dataclass
class _Specialist:
    specialty: str
    pharmacy: PharmacyConnector
    kidneys: Kidneys
    tables: Tables
    now: datetime

    @cached_property
    def orders(self) -> dict[str, MedicationOrder]:
        return {each.citation.id: each for each in self.pharmacy.current_orders()}

    def findings(self, order: MedicationOrder) -> list[DrugFinding]:
        """An interaction is raised by whoever answers for the other drug, and harm to the kidneys by nephrology."""
        interactions = check_drug_interactions.function(self.pharmacy, self.tables, self.now, Freshness())
        found = [each for each in _involving(order, interactions) if self._answers_for_another(order, each)]
        if self._watches_kidneys_for(order):
            context = self.kidneys.labs, self.kidneys.patient, self.tables, self.now
            found += _involving(order, check_renal_dosing.function(self.pharmacy, *context, Freshness()))
            found += self._high_potassium(order)
        return found

    def assessment(self, order: MedicationOrder, findings: list[DrugFinding]) -> tuple[Line, ...]:
        """Empty if the order is no concern of this specialty's."""
        lines = [line for each in findings for line in each.lines]
        if self._watches_kidneys_for(order):
            potassium = self._potassium[:1] or [
                Line(f"No potassium in {self.tables[SPECIALTIES].potassium_days} days.")
            ]
            return *lines, *summary_lines("Kidney function", self.kidneys.function), *potassium
        own = [each for each in self.orders.values() if specialty_of(each.drug, self.tables) == self.specialty]
        if findings or order in own or not own or self.specialty == PHARMACY:
            return tuple(lines)
        caveat = paragraph("No rule links it to this specialty's drugs. The rules are not a complete check.")
        return caveat, *(order_line(each, self.now) for each in own)

    def conflict(self, order: MedicationOrder, finding: DrugFinding) -> Writing:
        involved = [self.orders[c.id] for line in finding.drugs for c in line.cites[:1] if c.id in self.orders]
        holds = self.tables[DRUGS].ingredients
        held = [order] if finding.hold is None else [each for each in involved if holds(each.drug, finding.hold)]
        names = " with ".join(sorted(finding.ingredients))
        act = f"Hold {'; '.join(e.drug for e in held)} until its prescriber has reviewed it" if held else _NO_HOLD
        statement = f"{act}. {finding.headline}"
        change = TreatmentChange(statement, _ids(involved), _ids(held))
        priority: Priority = "urgent" if held else "routine"
        return Writing("plans", f"Conflict: {names}", finding.lines, priority, CONFLICT + names, entry=change)

    def _answers_for_another(self, order: MedicationOrder, finding: DrugFinding) -> bool:
        others = set(finding.ingredients) - set(self.tables[DRUGS].ingredients(order.drug, finding.ingredients))
        return any(specialty_of(each, self.tables) == self.specialty for each in others)

    def _watches_kidneys_for(self, order: MedicationOrder) -> bool:
        bears_on_kidneys = self.tables[DRUGS].ingredients(order.drug, self.tables[SPECIALTIES].kidney_drugs)
        return self.specialty == NEPHROLOGY and bool(bears_on_kidneys)

    def _high_potassium(self, order: MedicationOrder) -> list[DrugFinding]:
        table = self.tables[SPECIALTIES]
        raising = self.tables[DRUGS].ingredients(order.drug, self.tables[POTASSIUM_DRUGS]["may raise potassium"])
        latest = self._measured_potassium[0].value if self._measured_potassium else None
        if not (raising and latest and latest >= table.high_potassium):
            return []
        advice, drugs = (
            f"The latest potassium is {latest} mmol/L.",
            (order_line(order, self.now),),
        )
        return [DrugFinding("warning", (raising[0], "high potassium"), advice, table.source, drugs)]

    @property
    def _potassium(self) -> list[Line]:
        return [each.line for each in self._measured_potassium]

    @cached_property
    def _measured_potassium(self) -> list[Measurement]:
        since = self.now - timedelta(days=self.tables[SPECIALTIES].potassium_days)
        return self.kidneys.labs.measurements(("potassium",), since)


def _ids(orders: list[MedicationOrder]) -> tuple[str, ...]:
    return tuple(sorted(each.citation.id for each in orders))


def _involving(order: MedicationOrder, review: object) -> list[DrugFinding]:
    findings = review.findings if isinstance(review, DrugReview) else ()
    return [each for each in findings if any(order.citation in line.cites for line in each.drugs)]
