"""The note that puts a critical result beside the history that a clinician needs in order to act on it."""

import re
import tomllib
from importlib.resources import files

from connectors.contracts import LabConnector, Line, MedicationOrder, PharmacyConnector, heading, paragraph
from skills.contract import Chart, Writing, skill
from skills.critical_limits import limits_of_rule, rule_for
from skills.escalation import result_text

CREATININE = ("2160-0", "38483-4")
EGFR = ("98979-8", "33914-3", "48642-3", "48643-1", "62238-1")
RESULTS_SHOWN = 3

_KIDNEY = re.compile(r"kidney|(?<!ad)renal|(?<!epi)nephr|dialysis|(albumin|protein)uria|\b(ckd|esrd|aki)\b", re.I)
_POTASSIUM_DRUGS = tomllib.loads((files("skills") / "tables/potassium_drugs.toml").read_text("utf-8"))


@skill(reads=("escalations", "alerts", "problems", "medications"), writes=("drafts",))
def draft_result_note(chart: Chart, labs: LabConnector, pharmacy: PharmacyConnector) -> None:
    """Draft a note on an escalated result, citing the kidney history and the current medications."""
    escalated = chart.cause()
    if escalated is None:
        return
    # The open alert may have gained a newer result since this escalation was written.
    alert = chart.open_page("alerts", escalated.key) or escalated
    lines = (
        *alert.lines,
        *_earlier_results(labs, alert),
        *_kidney_history(chart, labs),
        *_medications(chart, pharmacy, mark_potassium=alert.key == rule_for("potassium")),
        heading("For the clinician"),
        paragraph("Assess the patient and confirm the result. This note places no order and changes no treatment."),
    )
    chart.append(Writing("drafts", alert.title, lines, alert.priority, alert.key))


def _earlier_results(labs: LabConnector, alert: Writing) -> list[Line]:
    limits = limits_of_rule(alert.key)
    if limits is None:
        return []
    raised = {cite for line in alert.lines for cite in line.cites}
    others = [r for r in labs.latest(limits.loinc, RESULTS_SHOWN + len(raised)) if r.citation not in raised]
    lines = [Line(result_text(result), (result.citation,)) for result in others[:RESULTS_SHOWN]]
    return [heading(f"Other {limits.name} results"), *(lines or [Line("The chart holds none.")])]


def _kidney_history(chart: Chart, labs: LabConnector) -> list[Line]:
    pages = chart.find("problems", ("current", "past"))
    lines = [line for page in pages for line in page.lines if _KIDNEY.search(line.text)]
    lines = lines or [Line("No problem on the list names the kidneys.")]
    for name, loinc in (("creatinine", CREATININE), ("eGFR", EGFR)):
        results = [Line(result_text(result), (result.citation,)) for result in labs.latest(loinc, RESULTS_SHOWN)]
        lines += results or [Line(f"The chart holds no {name} result.")]
    return [heading("Kidney history"), *lines]


def _medications(chart: Chart, pharmacy: PharmacyConnector, mark_potassium: bool) -> list[Line]:
    listed = [line for page in chart.find("medications", ("current",)) for line in page.lines]
    if not listed:
        return [heading("Current medications"), Line("The chart lists none, which does not show that none is taken.")]
    lines = [heading("Current medications"), *listed]
    effects = [line for order in pharmacy.current_orders() for line in _potassium_effects(order)]
    if mark_potassium and effects:
        lines += [heading("Medications that affect potassium"), *effects]
        lines.append(paragraph("Matched by name against a short list; other drugs were not checked."))
    return lines


def _potassium_effects(order: MedicationOrder) -> list[Line]:
    ordered = f"ordered {order.ordered:%Y-%m-%d}" if order.ordered else "undated"
    return [
        Line(f"{order.drug}, {ordered}: {effect} ({drug_class})", (order.citation,))
        for effect, classes in _POTASSIUM_DRUGS.items()
        for drug_class, ingredients in classes.items()
        if any(ingredient in order.drug.lower() for ingredient in ingredients)
    ]
