"""The note that puts an alert beside the history that a clinician needs in order to act on it."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile

from connectors.contracts import LabConnector, Line, PharmacyConnector, heading, paragraph
from skills.alerts.critical_results import analyte_of_rule, rule_for
from skills.alerts.early_warning import VITAL_SIGNS
from skills.arithmetic.limits import ANALYTES
from skills.contract import Chart, Now, Writing, skill
from skills.medications.formulary import DRUGS, order_text
from skills.sections import current_section, latest_lines
from skills.tables import Table, Tables

RESULTS_SHOWN = 3
VITALS_SHOWN_FOR = timedelta(days=1)
POTASSIUM_DRUGS = Table("potassium_drugs", dict[str, list[str]])

_KIDNEY = re.compile(r"kidney|(?<!ad)renal|(?<!epi)nephr|dialysis|(albumin|protein)uria|\b(ckd|esrd|aki)\b", re.I)
_KIDNEY_ANALYTES = ("potassium", "sodium", "creatinine")
_READS = ("alerts", "problems", "medications", "allergies")


@skill(reads=("escalations", *_READS), writes=("drafts",))
def draft_result_note(chart: Chart, labs: LabConnector, pharmacy: PharmacyConnector, tables: Tables, now: Now) -> None:
    """Draft a note on what was escalated, with the results, problems and medications that bear on it."""
    escalated = chart.cause()
    # The alert may have gained a newer result since it was escalated, or have been withdrawn.
    if escalated and (alert := chart.open_page("alerts", escalated.key)):
        chart.append(_Note(chart, labs, pharmacy, tables, now).on(alert))


@skill(reads=("drafts", *_READS), writes=("drafts",))
def revise_result_notes(
    chart: Chart, labs: LabConnector, pharmacy: PharmacyConnector, tables: Tables, now: Now
) -> None:
    """Bring a draft that still awaits review up to date with an alert that has changed without worsening."""
    for alert in chart.open_pages("alerts"):
        draft = chart.open_page("drafts", alert.key)
        if draft and tuple(takewhile(lambda line: line.style != "heading", draft.lines)) != alert.lines:
            chart.append(_Note(chart, labs, pharmacy, tables, now).on(alert))


def is_lab_result(alert: Writing, tables: Tables) -> bool:
    return alert.key.startswith(rule_for("")) and analyte_of_rule(alert.key, tables) not in VITAL_SIGNS


@dataclass(frozen=True)
class _Note:
    chart: Chart
    labs: LabConnector
    pharmacy: PharmacyConnector
    tables: Tables
    now: datetime

    def on(self, alert: Writing) -> Writing:
        analyte = analyte_of_rule(alert.key, self.tables)
        task = "confirm the result" if is_lab_result(alert, self.tables) else "take a full set of observations"
        lines = (
            *alert.lines,
            *(self._other_results(analyte, alert) if analyte else ()),
            *self._vitals(),
            *(self._kidney_history() if analyte in _KIDNEY_ANALYTES else self._general_history()),
            *current_section(self.chart, "medications"),
            *(self._potassium_drugs() if analyte == "potassium" else ()),
            heading("For the clinician"),
            paragraph(f"Assess the patient and {task}. This note places no order and changes no treatment."),
        )
        return Writing("drafts", alert.title, lines, alert.priority, alert.key)

    def _other_results(self, analyte: str, alert: Writing) -> list[Line]:
        raised = {cite for line in alert.lines for cite in line.cites}
        others = [line for line in self._latest(analyte, RESULTS_SHOWN + len(raised)) if raised.isdisjoint(line.cites)]
        name = self.tables[ANALYTES][analyte].name
        return [heading(f"Other {name} results"), *(others[:RESULTS_SHOWN] or [Line("The chart holds none.")])]

    def _vitals(self) -> list[Line]:
        vitals = self.labs.measurements(VITAL_SIGNS, self.now - VITALS_SHOWN_FOR)
        lines = latest_lines(vitals) or [Line("None was charted in the last day.")]
        return [heading("Bedside vital signs"), *lines]

    def _general_history(self) -> list[Line]:
        return [*current_section(self.chart, "problems"), *current_section(self.chart, "allergies")]

    def _kidney_history(self) -> list[Line]:
        pages = self.chart.find("problems", ("current", "past"))
        lines = [line for page in pages for line in page.lines if _KIDNEY.search(line.text)]
        lines = lines or [Line("No problem on the list names the kidneys.")]
        for name, analyte in (("creatinine", "creatinine"), ("eGFR", "reported_egfr")):
            lines += self._latest(analyte, RESULTS_SHOWN) or [Line(f"The chart holds no {name} result.")]
        return [heading("Kidney history"), *lines]

    def _potassium_drugs(self) -> list[Line]:
        effects = [
            Line(f"{order_text(order, self.now)}: {effect} ({drug_class})", (order.citation,))
            for order in self.pharmacy.current_orders()
            for effect, classes in self.tables[POTASSIUM_DRUGS].items()
            for drug_class in classes
            if self.tables[DRUGS].ingredients(order.drug, [drug_class])
        ]
        caveat = paragraph("Matched by name against a short list; other drugs were not checked.")
        return [heading("Medications that affect potassium"), *effects, caveat] if effects else []

    def _latest(self, analyte: str, count: int) -> list[Line]:
        return [each.line for each in self.labs.latest(tuple(sorted(self.tables[ANALYTES][analyte].loinc)), count)]
