"""The long look back: a page for each risk that a year's record shows, and an alert for those that matter most."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from connectors.contracts import Demographics, LabConnector, Line, paragraph
from skills.arithmetic.kidney import KIDNEY
from skills.assessment import Assessment
from skills.contract import Chart, NotAssessable, Now, Writing, skill
from skills.entries import Risk
from skills.kidneys import KidneyRisk, Kidneys
from skills.tables import Table, Tables
from skills.team.pages import decided_since, withdrawn
from skills.trends import Trend, egfr_trend
from skills.vitals import classify_blood_pressure


class RiskRules(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    days: int
    severe_egfr_below: int
    high_hba1c: Decimal
    poor_control_hba1c: Decimal
    emergency_visits: int
    alert_points: int
    quiet_days: int
    points: dict[str, int]


RISKS = Table("risks", RiskRules)

Signs = dict[str, Assessment]
_TITLES = {
    "early decline": "falling kidney function",
    "decline": "falling kidney function",
    "sudden fall": "sudden fall in kidney function, with no recovery on record",
    "failure risk": "risk of kidney failure",
    "above target": "haemoglobin A1c above target",
    "poor control": "poorly controlled glucose",
    "stage 2": "stage 2 blood pressure",
    "frequent": "repeated emergency visits",
}


@skill(reads=("risks", "population", "encounters"), writes=("risks", "population"))
def assess_long_term_risks(chart: Chart, labs: LabConnector, patient: Demographics, tables: Tables, now: Now) -> None:
    """Look back a year at kidneys, glucose, blood pressure and emergency visits. Raise what calls for prevention."""
    if patient.is_deceased:
        return
    rules, year = tables[RISKS], _Year(chart, Kidneys(labs, patient, tables, now), tables, now)
    topics = {
        "kidney": year.kidney_signs(),
        "diabetes": year.glucose_signs(),
        "blood-pressure": year.pressure_signs(),
        "emergency-visits": year.visit_signs(),
    }
    standing = [page for document in ("risks", "population") for page in chart.open_pages(document)]
    # A risk that can no longer be assessed has not gone, so its pages stay as they are.
    for topic, signs in ((topic, signs) for topic, signs in topics.items() if signs is not None):
        is_raised = sum(rules.points.get(sign, 0) for sign in signs) >= rules.alert_points
        due = {"risks": bool(signs), "population": is_raised}
        for page in (page for page in standing if page.key == topic and not due[page.document]):
            chart.append(withdrawn(page, "The latest results no longer show this."))
        if signs:
            chart.append(risk := _risk_page(topic, signs))
            if is_raised and not _was_resolved(chart, risk, now - timedelta(days=rules.quiet_days)):
                chart.append(replace(risk, document="population"))


def _risk_page(topic: str, signs: Signs) -> Writing:
    assessments = dict.fromkeys(signs.values())
    inputs = dict.fromkeys(line for each in assessments for line in each.inputs if line.cites)
    lines = (*(paragraph(f"{each.summary} ({each.rule})") for each in assessments), *inputs)
    severe = "severely reduced kidney function" if topic == "kidney" else "severe blood pressure"
    title = ", ".join(_TITLES.get(sign, severe) for sign in signs)
    return Writing("risks", title[0].upper() + title[1:], lines, key=topic, entry=Risk(topic, tuple(signs)))


def _was_resolved(chart: Chart, risk: Writing, since: datetime) -> bool:
    return any(page.entry == risk.entry for page in decided_since(chart, "population", risk.key, since))


@dataclass(frozen=True)
class _Year:
    """Each topic gives its signs, or None if the record cannot tell."""

    chart: Chart
    kidneys: Kidneys
    tables: Tables
    now: datetime

    def kidney_signs(self) -> Signs | None:
        if isinstance(self.kidneys.function, NotAssessable) or self.kidneys.is_injured:
            return None
        return dict(self._kidney_signs(self.kidneys.function.egfr, self.kidneys.function))

    def glucose_signs(self) -> Signs | None:
        rules = self.tables[RISKS]
        results = [each for each in self.kidneys.labs.measurements(("hba1c",), self._since) if each.value]
        if not results or (latest := results[0].value or 0) < rules.high_hba1c:
            return {} if results else None
        found = Assessment(
            f"The latest haemoglobin A1c is {latest}%.", rules.source, tuple(r.line for r in results[:4])
        )
        return {"poor control" if latest >= rules.poor_control_hba1c else "above target": found}

    def pressure_signs(self) -> Signs | None:
        found = classify_blood_pressure.function(self.kidneys.labs, self.kidneys.patient, self.tables, self.now)
        if isinstance(found, NotAssessable):
            return None
        return {found.category: found} if found.category in self.tables[RISKS].points else {}

    def visit_signs(self) -> Signs:
        rules = self.tables[RISKS]
        visits = [each for each in self.chart.visits(self._since) if each.setting == "emergency"]
        lines = tuple(Line(f"{v.start.date()}, {v.reason or 'no reason recorded'}", (v.citation,)) for v in visits)
        found = Assessment(f"{len(visits)} emergency visits in {rules.days} days.", rules.source, lines)
        return {"frequent": found} if len(visits) >= rules.emergency_visits else {}

    def _kidney_signs(self, egfr: Decimal, function: Assessment) -> Iterator[tuple[str, Assessment]]:
        table, trend, risk = self.tables[KIDNEY], egfr_trend(self.kidneys, self._since), self.kidneys.risk
        if isinstance(trend, Trend) and trend.direction == "falling" and trend.concerns:
            is_low, is_sudden = egfr < table.stages.ckd_below, trend.days <= table.progression.sustained_days
            yield "early decline" if not is_low else "sudden fall" if is_sudden else "decline", trend
        if first := self.kidneys.low_since:
            if egfr < self.tables[RISKS].severe_egfr_below:
                summary = f"{function.summary} It has been under {table.stages.ckd_below} for over three months."
                yield "severe", Assessment(summary, function.rule, (*function.inputs, first.line))
            if isinstance(risk, KidneyRisk) and risk.supports:
                yield "failure risk", risk

    @property
    def _since(self) -> datetime:
        return self.now - timedelta(days=self.tables[RISKS].days)
