"""Filtration, its stages, acute injury and the risk of kidney failure. Creatinine is in mg/dL."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from math import exp, log
from typing import Literal

from msgspec import Struct

from connectors.contracts import Sex
from skills.arithmetic.rounding import rounded
from skills.tables import Table


class Cited(Struct, frozen=True, forbid_unknown_fields=True):
    source: str


class SexTerms(Struct, frozen=True, forbid_unknown_fields=True):
    kappa: float
    alpha: float
    factor: float


class CkdEpi(Cited, frozen=True):
    factor: float
    exponent_above_kappa: float
    per_year: float
    sexes: dict[Sex, SexTerms]

    def egfr(self, creatinine: float, age_years: int, sex: Sex) -> float:
        terms = self.sexes[sex]
        ratio = creatinine / terms.kappa
        slope: float = ratio ** (terms.alpha if ratio < 1 else self.exponent_above_kappa)
        return self.factor * slope * self.per_year**age_years * terms.factor


class Stages(Cited, frozen=True):
    g: dict[str, int]
    a2: dict[str, tuple[Decimal, Decimal]]
    ckd_below: int

    def g_stage(self, egfr: float) -> str:
        return max((name for name, lowest in self.g.items() if rounded(egfr) >= lowest), key=self.g.__getitem__)

    def a_stage(self, acr: Decimal, unit: str, comparator: str = "") -> str | None:
        """None for a bound, such as `<50`, that spans stages."""
        low, high = self.a2[unit]
        if acr < low or (acr == low and comparator == "<"):
            return None if comparator.startswith(">") else "A1"
        if acr > high or (acr == high and comparator == ">"):
            return None if comparator.startswith("<") else "A3"
        return None if comparator else "A2"


class Progression(Cited, frozen=True):
    fall_percent: float
    rapid_loss_a_year: float
    investigate_percent: float
    sustained_days: int

    def concerns(self, first: float, last: float, loss_a_year: float, days: int, stages: Stages) -> list[str]:
        fall, before, after = rounded(100 * (first - last) / first, 1), stages.g_stage(first), stages.g_stage(last)
        is_sustained, concerns = days > self.sustained_days, []
        if is_sustained and before != after and fall >= self.fall_percent:
            concerns.append(f"progression from {before} to {after}, a fall of {fall}%")
        elif fall > self.investigate_percent:
            concerns.append(f"a fall of {fall}%, which is more than chance explains")
        if is_sustained and rounded(loss_a_year, 1) > self.rapid_loss_a_year:
            concerns.append(f"rapid loss, of {rounded(loss_a_year, 1)} a year")
        return concerns


class Injury(Cited, frozen=True):
    rise: Decimal
    rise_hours: float
    baseline_days: float
    ratios: tuple[Decimal, Decimal, Decimal]
    stage_3_creatinine: Decimal

    def stage(self, creatinine: Decimal, at: datetime, baselines: Sequence[tuple[datetime, Decimal]]) -> int:
        """0 if the criteria are not met. Two decimals make 26.5 µmol/L the 0.3 mg/dL that KDIGO equates it with."""
        recent = (value for then, value in baselines if at - then <= timedelta(hours=self.rise_hours))
        has_risen = any(rounded(creatinine - value, 2) >= self.rise for value in recent)
        ratio = rounded(creatinine / min(value for _, value in baselines), 2)
        stage = max(sum(ratio >= each for each in self.ratios), int(has_risen))
        return len(self.ratios) if stage and rounded(creatinine, 2) >= self.stage_3_creatinine else stage


class FailureRisk(Cited, frozen=True):
    region: Literal["north_america", "elsewhere"]
    survival: dict[str, tuple[float, float]]
    age: tuple[float, float]
    male: tuple[float, float]
    egfr: tuple[float, float]
    acr: tuple[float, float]
    referral_five_year_percent: float
    team_care_two_year_percent: float
    replacement_two_year_percent: float

    def percents(self, age_years: int, sex: Sex, egfr: float, acr_mg_g: float) -> tuple[float, float]:
        """The risk at two years and at five."""
        terms = (self.age, age_years / 10), (self.male, sex == "male"), (self.egfr, egfr / 5), (self.acr, log(acr_mg_g))
        hazard = exp(sum(coefficient * (value - mean) for (coefficient, mean), value in terms))
        two_years, five_years = (100 * (1 - survival**hazard) for survival in self.survival[self.region])
        return two_years, five_years

    def supports(self, two_years: float, five_years: float) -> str | None:
        if two_years > self.replacement_two_year_percent:
            return "preparing for dialysis or a transplant"
        if two_years > self.team_care_two_year_percent:
            return "multidisciplinary kidney care"
        return "referral to nephrology" if five_years >= self.referral_five_year_percent else None


class Lookback(Cited, frozen=True):
    days: int


class KidneyTable(Struct, frozen=True, forbid_unknown_fields=True):
    ckd_epi: CkdEpi
    stages: Stages
    progression: Progression
    injury: Injury
    failure_risk: FailureRisk
    lookback: Lookback


KIDNEY = Table("kidney", KidneyTable)
