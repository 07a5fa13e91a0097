"""Missed doses: a flag for each, an alert when they go on, and a revised plan for a clinician to approve."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from connectors.contracts import Demographics, Dose, Line, MedicationOrder, PharmacyConnector, heading, paragraph
from skills.contract import Agent, Chart, Now, Writing, skill
from skills.entries import MissedDoses, TreatmentChange
from skills.medications.adherence import ADHERENCE, regular_orders
from skills.medications.formulary import is_for, order_text
from skills.sections import current_section
from skills.tables import Tables
from skills.team.pages import approved_changes, open_entries
from skills.team.specialties import PHARMACY


@skill(reads=("adherence", "alerts", "proposals"), writes=("adherence", "alerts"))
def track_doses(pharmacy: PharmacyConnector, patient: Demographics, chart: Chart, tables: Tables, now: Now) -> None:
    """Compare the doses that the patient reports with the plan in effect. Flag each miss, and alert if they go on."""
    week = now - timedelta(days=tables[ADHERENCE].doses.days)
    if patient.is_deceased or not (doses := pharmacy.doses(week)):
        return
    orders = regular_orders(pharmacy)
    changes, resolved = approved_changes(chart, {each.citation.id for each in orders}), chart.decisions("alerts")
    for order in orders:
        own = [(decision, change) for decision, change in changes if order.citation.id in change.orders]
        holds = [decision.at for decision, change in own if order.citation.id in change.held]
        # Counting starts afresh once a clinician has acted.
        acts = [*(each.at for each, _ in own), *(each.at for each in resolved if each.page.key == _rule(order))]
        course = _Course(order, [each for each in doses if is_for(order, each)], max([week, *acts]), tables, now)
        for flag in course.taken_while_held(min(holds)) if holds else course.flags():
            if not chart.past_pages("adherence", flag.key):
                chart.append(flag)
        if alert := course.alert_of_hold(min(holds)) if holds else course.alert():
            chart.append(alert)


def _rule(order: MedicationOrder) -> str:
    return f"doses of {order.drug}"


@dataclass(frozen=True)
class _Course:
    order: MedicationOrder
    doses: list[Dose]
    since: datetime
    tables: Tables
    now: datetime

    def flags(self) -> Iterator[Writing]:
        for dose in reversed(self._missed):
            yield self._flag("Missed dose", self._dose_line(dose), dose.at)
        for day in self._silent_days:
            yield self._flag("No dose reported", self._silence_line(day), day)

    def taken_while_held(self, held_at: datetime) -> Iterator[Writing]:
        for dose in self._taken_after(held_at):
            yield self._flag("Taken while on hold", self._dose_line(dose), dose.at)

    def alert(self) -> Writing | None:
        rules, missed, silent = self.tables[ADHERENCE].doses, self._missed, self._silent_days
        if len(missed) < rules.missed_for_concern and len(silent) < rules.silent_days_for_concern:
            return None
        counts = {"missed dose": len(missed), "unreported day": len(silent)}
        title = f"{self.order.drug}: {', '.join(f'{n} {noun}' + 's' * (n > 1) for noun, n in counts.items() if n)}"
        lines = (self._order_line, *map(self._dose_line, missed), *map(self._silence_line, silent))
        entry = MissedDoses(self.order.citation.id, tuple(each.reason for each in missed if each.reason))
        return Writing("alerts", title, lines, key=_rule(self.order), entry=entry)

    def alert_of_hold(self, held_at: datetime) -> Writing | None:
        if not (taken := self._taken_after(max(held_at, self.since))):
            return None
        lines = (self._order_line, *map(self._dose_line, taken))
        return Writing("alerts", f"{self.order.drug}: taken while on hold", lines, "urgent", _rule(self.order))

    @property
    def _missed(self) -> list[Dose]:
        """A dose that staff withheld is not the patient's miss."""
        return [each for each in self.doses if each.is_patient_reported and not each.was_taken and each.at > self.since]

    @property
    def _silent_days(self) -> list[date]:
        """Whole days with no word of a daily medicine, since the patient's first report of it this week."""
        reported = [each.at for each in self.doses if each.is_patient_reported]
        if not reported or (self.order.doses_per_day or 0) < 1:
            return []
        first, heard = self._day(max(min(reported), self.since)), {self._day(each.at) for each in self.doses}
        days = (first + timedelta(days=ahead) for ahead in range(1, (self.now.date() - first).days))
        return [day for day in days if day not in heard]

    @property
    def _order_line(self) -> Line:
        return Line(order_text(self.order, self.now), (self.order.citation,))

    def _taken_after(self, moment: datetime) -> list[Dose]:
        return [each for each in self.doses if each.was_taken and each.at > moment]

    def _flag(self, what: str, line: Line, when: date) -> Writing:
        key = f"{what}: {self.order.citation.id} {when.isoformat()}"
        return Writing("adherence", f"{what}: {self.order.drug}", (line, self._order_line), key=key)

    def _dose_line(self, dose: Dose) -> Line:
        text = f"{'Taken' if dose.was_taken else 'Missed'} {dose.at.astimezone(self.now.tzinfo):%Y-%m-%d %H:%M}"
        return Line(text + f", reason given: {dose.reason}" * bool(dose.reason), (dose.citation,))

    def _silence_line(self, day: date) -> Line:
        return Line(f"Nothing was reported on {day}, so it is not known whether it was taken.")

    def _day(self, moment: datetime) -> date:
        return moment.astimezone(self.now.tzinfo).date()


@skill(reads=("alerts", "proposals", "medications"), writes=("proposals",))
def revise_medication_plan(pharmacy: PharmacyConnector, chart: Chart, agent: Agent, tables: Tables) -> None:
    """Propose help with missed doses, by their reason. Side effects, supply and long lists are the pharmacist's."""
    if not (alerts := open_entries(chart, "alerts", MissedDoses)):
        return
    support, orders = tables[ADHERENCE].support, {each.citation.id: each for each in regular_orders(pharmacy)}
    decided = chart.decisions("proposals")
    for alert, missed in ((alert, missed) for alert, missed in alerts if missed.order in orders):
        reasons, drug = " ".join(missed.reasons), orders[missed.order].drug
        barrier = next(
            (each for each in support.barriers if re.search(each.reason, reasons, re.I)), support.barriers[-1]
        )
        is_pharmacists = barrier.is_for_pharmacist or len(orders) >= support.many_medicines
        statement = (
            f"For {drug}: {barrier.plan}. The dose stays as ordered. Check the patient's reports every "
            f"{support.monitor_every_hours:g} hours for {support.monitor_for_days} days."
        )
        was_answered = any(set(alert.lines[1:]) & set(each.page.lines) for each in decided)
        if is_pharmacists == (agent.specialty == PHARMACY) and not was_answered:
            lines = (paragraph(statement), heading("Why"), *alert.lines, *current_section(chart, "medications"))
            change = TreatmentChange(statement, (missed.order,), monitor_every_hours=support.monitor_every_hours)
            chart.append(Writing("proposals", f"Revised plan: {drug}", lines, key=f"medication: {drug}", entry=change))
