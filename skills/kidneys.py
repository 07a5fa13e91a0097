"""Kidney function, acute injury and the risk of kidney failure."""

from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from itertools import takewhile

from connectors.contracts import Demographics, LabConnector, Line, Measurement
from skills.arithmetic.kidney import KIDNEY
from skills.arithmetic.limits import ADULT_YEARS
from skills.arithmetic.rounding import rounded
from skills.assessment import Assessment, Freshness
from skills.circumstances import Case
from skills.contract import NotAssessable, Now, skill
from skills.tables import Tables

EGFR_UNIT = "mL/min/1.73 m²"


class KidneyFunction(Assessment, frozen=True):
    egfr: Decimal
    g_stage: str
    a_stage: str | None


class KidneyInjury(Assessment, frozen=True):
    stage: int


class KidneyRisk(Assessment, frozen=True):
    two_year_percent: Decimal
    five_year_percent: Decimal
    supports: str | None


@skill()
def assess_kidney_function(
    labs: LabConnector, patient: Demographics, tables: Tables, now: Now, freshness: Freshness
) -> KidneyFunction | NotAssessable:
    """Estimate an adult's filtration from the latest creatinine by CKD-EPI 2021, with the KDIGO stages."""
    return freshness.failure(labs) or Kidneys(labs, patient, tables, now).function


@skill()
def detect_kidney_injury(
    labs: LabConnector, patient: Demographics, tables: Tables, now: Now, freshness: Freshness
) -> KidneyInjury | NotAssessable:
    """Stage acute kidney injury by KDIGO's creatinine criteria. Urine output is not considered."""
    return freshness.failure(labs) or Kidneys(labs, patient, tables, now).injury


@skill()
def estimate_kidney_failure_risk(
    labs: LabConnector, patient: Demographics, tables: Tables, now: Now, freshness: Freshness
) -> KidneyRisk | NotAssessable:
    """Estimate the two- and five-year risk of kidney failure in stages G3 to G5."""
    return freshness.failure(labs) or Kidneys(labs, patient, tables, now).risk


class Kidneys(Case):
    @property
    def why_not_estimated(self) -> str:
        if self.patient.age_years is None or self.patient.sex is None:
            return "CKD-EPI needs the patient's age and sex"
        if self.patient.is_under(ADULT_YEARS):
            return "CKD-EPI is for adults"
        if self.circumstances.is_on_dialysis:
            return "creatinine does not show filtration in a patient on dialysis"
        return "CKD-EPI is not for use in pregnancy" if self.circumstances.is_pregnant else ""

    def egfr(self, creatinine: Measurement) -> float | None:
        age, sex = self.patient.years_old_at(creatinine.at or self.now, self.now), self.patient.sex
        if not (creatinine.is_exact and creatinine.value and sex and age and age >= ADULT_YEARS):
            return None
        return self.tables[KIDNEY].ckd_epi.egfr(float(creatinine.value), age, sex)

    @cached_property
    def function(self) -> KidneyFunction | NotAssessable:
        table, creatinine = self.tables[KIDNEY], self._latest("creatinine")
        if self.why_not_estimated or creatinine is None:
            return NotAssessable(self.why_not_estimated or f"no creatinine in the last {table.lookback.days} days")
        if (egfr := self.egfr(creatinine)) is None:
            return NotAssessable(f"the latest creatinine cannot be used ({creatinine.text})")
        acr, g_stage = self._latest("acr"), table.stages.g_stage(egfr)
        a_stage, (doubts, others) = self._a_stage(acr), self._doubts(creatinine, g_stage)
        stages = f"{g_stage} {a_stage}" if a_stage else f"{g_stage}; albuminuria is not staged"
        summary = " ".join([f"eGFR {rounded(egfr)} {EGFR_UNIT}, {stages}.", *doubts])
        inputs = tuple(each.line for each in (creatinine, *others, acr) if each)
        rule = f"{table.ckd_epi.source}; {table.stages.source}"
        return KidneyFunction(summary, rule, inputs, rounded(egfr, 2), g_stage, a_stage)

    @cached_property
    def injury(self) -> KidneyInjury | NotAssessable:
        table, latest = self.tables[KIDNEY].injury, self._latest("creatinine")
        week = timedelta(days=table.baseline_days)
        if self.circumstances.is_on_dialysis:
            return NotAssessable("the patient is on dialysis")
        if not (latest and latest.at and latest.value and self.now - latest.at <= week):
            return NotAssessable(f"no usable creatinine in the last {table.baseline_days:g} days")
        exact = (each for each in self._of("creatinine") if each.is_exact)
        earlier = {e: (e.at, e.value) for e in exact if e.at and e.value and latest.at - week <= e.at < latest.at}
        if not earlier:
            return NotAssessable(f"no creatinine in the {table.baseline_days:g} days before the latest, as a baseline")
        if (baseline := self.egfr(min(earlier, key=_size))) and self.tables[KIDNEY].stages.g_stage(baseline) == "G5":
            return NotAssessable("the baseline is already in G5")
        stage = table.stage(latest.value, latest.at, list(earlier.values()))
        if not stage and not latest.is_exact:
            return NotAssessable(f"the latest creatinine is only a bound ({latest.text})")
        summary = (
            f"Acute kidney injury, stage {stage}." if stage else "Creatinine does not meet the criteria for injury."
        )
        inputs = tuple(each.line for each in (latest, *earlier))
        return KidneyInjury(f"{summary} Urine output was not considered.", table.source, inputs, stage)

    @cached_property
    def risk(self) -> KidneyRisk | NotAssessable:
        function, acr, table = self.function, self._latest("acr"), self.tables[KIDNEY]
        if isinstance(function, NotAssessable):
            return function
        if rounded(function.egfr) >= table.stages.ckd_below:
            return NotAssessable(f"the equation is for G3 to G5, and the patient is in {function.g_stage}")
        if self.is_injured:
            return NotAssessable("creatinine is rising acutely, and the equation is for stable disease")
        if not (acr and acr.is_exact and acr.value and self.patient.age_years and self.patient.sex):
            return NotAssessable(f"no usable urine albumin/creatinine in the last {table.lookback.days} days")
        equation = table.failure_risk
        risks = equation.percents(self.patient.age_years, self.patient.sex, float(function.egfr), float(acr.value))
        (two, five), supports = (rounded(risk, 1) for risk in risks), equation.supports(*risks)
        summary = f"Risk of kidney failure: {two}% in two years, {five}% in five"
        summary += f", which supports {supports}." if supports else ", below the threshold for referral."
        rule = f"{equation.source}; calibrated for {equation.region.replace('_', ' ').title()}"
        return KidneyRisk(summary, rule, (Line(function.summary), *function.inputs), two, five, supports)

    @property
    def is_injured(self) -> bool:
        return isinstance(self.injury, KidneyInjury) and self.injury.stage > 0

    @property
    def low_since(self) -> Measurement | None:
        """The first of an unbroken run of low results, if it has lasted longer than an acute illness explains."""
        table, results = self.tables[KIDNEY], (each for each in self._of("creatinine") if self.egfr(each))
        low = list(takewhile(lambda each: (self.egfr(each) or 0) < table.stages.ckd_below, results))
        times = [each.at for each in low if each.at]
        return low[-1] if times and (times[0] - times[-1]).days >= table.progression.sustained_days else None

    @cached_property
    def _measurements(self) -> list[Measurement]:
        since = self.now - timedelta(days=self.tables[KIDNEY].lookback.days)
        return self.labs.measurements(("creatinine", "acr", "reported_egfr"), since)

    def _of(self, analyte: str) -> list[Measurement]:
        return [each for each in self._measurements if each.analyte == analyte]

    def _latest(self, analyte: str) -> Measurement | None:
        found = self._of(analyte)
        return max((each for each in found if each.at == found[0].at), key=_size, default=None)

    def _a_stage(self, acr: Measurement | None) -> str | None:
        if not (acr and acr.sent and acr.value is not None):
            return None
        stages, unit = self.tables[KIDNEY].stages, acr.sent.unit.lower()
        value, unit = (acr.sent.value, unit) if unit in stages.a2 else (acr.value, "mg/g")
        return stages.a_stage(value, unit, acr.sent.comparator)

    def _doubts(self, creatinine: Measurement, g_stage: str) -> tuple[list[str], list[Measurement]]:
        """What a clinician should know before trusting the estimate, and the results that show it."""
        stage_of = self.tables[KIDNEY].stages.g_stage
        since = [each for each in self._measurements if each.at and creatinine.at and each.at >= creatinine.at]
        twins = [each for each in since if each.analyte == "creatinine" and each.value != creatinine.value]
        reported = (each for each in since if each.analyte == "reported_egfr" and each.is_exact)
        disputing = [each for each in reported if each.value and stage_of(float(each.value)) != g_stage][:2]
        doubts = {
            "Creatinine is rising acutely, so the true value is lower.": self.is_injured,
            "Creatinine results of the same time differ; the highest was used.": bool(twins),
            "The laboratory's own eGFR is in another stage.": bool(disputing),
        }
        return [doubt for doubt, holds in doubts.items() if holds], [*twins, *disputing]


def _size(measured: Measurement) -> Decimal:
    return measured.value or Decimal(0)
