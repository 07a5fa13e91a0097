"""Missed doses: a flag for each, an alert when they go on, and a revised plan for a clinician to approve."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from connectors.contracts import Demographics, Dose, Line, MedicationOrder, PharmacyConnector, heading, paragraph
from skills.contract import Agent, Chart, Now, Writing, skill
from skills.entries import MissedDoses, TreatmentChange
from skills.medications.adherence import ADHERENCE, regular_orders
from skills.medications.formulary import is_for, order_line
from skills.sections import current_section
from skills.tables import Tables
from skills.team.pages import approved_changes, open_entries
from skills.team.specialties import PHARMACY

_FRESH_DOSE = timedelta(days=2)


@skill(reads=("adherence", "alerts", "proposals"), writes=("adherence", "alerts"))
def track_doses(pharmacy: PharmacyConnector, patient: Demographics, chart: Chart, tables: Tables, now: Now) -> None:
    """Compare the doses that the patient reports with the plan in effect. Flag each miss, and alert if they go on."""
    week = now - timedelta(days=tables[ADHERENCE].doses.days)
    if patient.is_deceased or not (doses := pharmacy.doses(week)):
        return
    orders = regular_orders(pharmacy)
    changes, resolved = approved_changes(chart, {each.citation.id for each in orders}), chart.decisions("alerts")
    for order in (order for order in orders if all(order.citation.id not in change.held for _, change in changes)):
        # Counting starts afresh with a new order, and once a clinician has acted.
        acts = [decision.at for decision, change in changes if order.citation.id in change.orders]
        acts += [order.ordered or week, *(each.at for each in resolved if each.page.key == _rule(order))]
        course = _Course(order, [each for each in doses if is_for(order, each)], max([week, *acts]), tables, now)
        for flag in course.flags():
            if not chart.past_pages("adherence", flag.key):
                chart.append(flag)
        if alert := course.alert():
            chart.append(alert)


@skill(reads=("adherence", "proposals"), writes=("adherence", "alerts", "escalations"))
def watch_doses(pharmacy: PharmacyConnector, patient: Demographics, chart: Chart, tables: Tables, now: Now) -> None:
    """Raise at once a drug that is taken while on hold, or missed for a reason that may be a serious reaction."""
    if patient.is_deceased or not (doses := pharmacy.doses(now - _FRESH_DOSE)):
        return
    orders = pharmacy.current_orders()
    changes = approved_changes(chart, {each.citation.id for each in orders})
    for order, dose in ((order, dose) for order in orders for dose in doses if is_for(order, dose)):
        if dose.was_taken and any(order.citation.id in change.held and by.at < dose.at for by, change in changes):
            _raise(chart, "taken while on hold", order, dose, now)
        elif dose.is_patient_reported and re.search(tables[ADHERENCE].support.alarming, dose.reason, re.I):
            _raise(chart, "a possible serious reaction", order, dose, now)


def _raise(chart: Chart, what: str, order: MedicationOrder, dose: Dose, now: datetime) -> None:
    """The flag is how the agent knows that it has raised this dose."""
    flag = _flag(what.capitalize(), order, _dose_line(dose, now), dose.at, now)
    if not chart.past_pages("adherence", flag.key):
        alert = Writing("alerts", f"{order.drug}: {what}", flag.lines, "urgent", f"{what}: {order.drug}")
        for page in (flag, alert, replace(alert, document="escalations")):
            chart.append(page)


def _flag(what: str, order: MedicationOrder, line: Line, when: date, now: datetime) -> Writing:
    key = f"{what}: {order.citation.id} {when.isoformat()}"
    return Writing("adherence", f"{what}: {order.drug}", (line, order_line(order, now)), key=key)


def _dose_line(dose: Dose, now: datetime) -> Line:
    text = f"{'Taken' if dose.was_taken else 'Missed'} {dose.at.astimezone(now.tzinfo):%Y-%m-%d %H:%M}"
    return Line(text + f", reason given: {dose.reason}" * bool(dose.reason), (dose.citation,))


def _silence_line(day: date) -> Line:
    return Line(f"Nothing was reported on {day}, so it is not known whether it was taken.")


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
            yield _flag("Missed dose", self.order, _dose_line(dose, self.now), dose.at, self.now)
        for day in self._silent_days:
            yield _flag("No dose reported", self.order, _silence_line(day), day, self.now)

    def alert(self) -> Writing | None:
        rules, missed, silent = self.tables[ADHERENCE].doses, self._missed, self._silent_days
        if len(missed) < rules.missed_for_concern and len(silent) < rules.silent_days_for_concern:
            return None
        counts = {"missed dose": len(missed), "unreported day": len(silent)}
        title = f"{self.order.drug}: {', '.join(f'{n} {noun}' + 's' * (n > 1) for noun, n in counts.items() if n)}"
        lines = (
            order_line(self.order, self.now),
            *(_dose_line(e, self.now) for e in missed),
            *map(_silence_line, silent),
        )
        entry = MissedDoses(self.order.citation.id, tuple(each.reason for each in missed if each.reason))
        return Writing("alerts", title, lines, key=_rule(self.order), entry=entry)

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
