"""The kinds of question. A wordings file phrases each one under the same name."""

from dataclasses import dataclass

from benchmarks.retrieval.picks import (
    Pick,
    active,
    earliest,
    earliest_and_latest,
    every,
    highest,
    last_three,
    latest,
    lowest,
    series,
)

DAY = ("on_day",)
BOUNDED = ("in_month", "in_year", "between_years")
CALENDAR = (*BOUNDED, "since_month", "since_recent_month", "since_year", "before_year", "past_years")
EVENT = ("before_admission", "since_admission", "before_diagnosis", "since_diagnosis", "before_drug", "since_drug")


@dataclass(frozen=True)
class Kind:
    """`picks` is keyed by the wording's slots. A slot is a group in subjects.toml; `other_test` is a second `test`."""

    name: str
    picks: dict[str, Pick]
    periods: tuple[str, ...] = ()


ONE_FACT = (
    Kind("latest_result", {"test": latest}),
    Kind("first_result", {"test": earliest}),
    Kind("result_on_day", {"test": every}, DAY),
    Kind("diagnosis", {"problem": earliest}),
    Kind("current_drug", {"drug": active}),
    Kind("first_prescription", {"drug": earliest}),
    Kind("last_vaccine", {"vaccine": latest}),
    Kind("last_procedure", {"procedure": latest}),
    Kind("last_visit", {"visit": latest}),
    Kind("allergy", {"allergen": every}),
    Kind("last_note", {"notes": latest}),
    Kind("birth_date", {"patient": every}),
    Kind("cause_of_death", {"death": every}),
)
PERIOD_OR_LIST = (
    Kind("results_in_period", {"test": every}, CALENDAR),
    Kind("latest_panel", {"panel": latest}),
    Kind("last_three_results", {"test": last_three}),
    Kind("current_medications", {"medications": active}),
    Kind("current_drug_class", {"drug_class": active}),
    Kind("drug_class_in_period", {"drug_class": every}, CALENDAR),
    Kind("active_problems", {"problems": active}),
    Kind("diagnoses_in_period", {"problems": every}, BOUNDED),
    Kind("allergies", {"allergies": every}),
    Kind("vaccines_in_period", {"vaccines": every}, CALENDAR),
    Kind("procedure_in_period", {"procedure": every}, CALENDAR),
    Kind("visits_in_period", {"visit": every}, CALENDAR),
    Kind("encounters_in_period", {"encounters": every}, BOUNDED),
    Kind("active_care_plans", {"care_plans": active}),
)
LONGITUDINAL = (
    Kind("trend", {"test": series}),
    Kind("organ_trend", {"organ": series}),
    Kind("two_trends", {"test": series, "other_test": series}, CALENDAR),
    Kind("results_around_event", {"test": series}, EVENT),
    Kind("last_result_before_event", {"test": latest}, ("before_admission", "before_diagnosis", "before_drug")),
    Kind("highest_result", {"test": highest}),
    Kind("lowest_result_in_period", {"test": lowest}, CALENDAR),
    Kind("first_and_latest_result", {"test": earliest_and_latest}),
    Kind("two_latest_results", {"test": latest, "other_test": latest}),
    Kind("drug_class_and_result", {"drug_class": active, "test": latest}),
    Kind("diagnosis_and_trend", {"problem": earliest, "test": series}),
    Kind("prescription_history", {"drug": series}),
    Kind("problem_history", {"problem": series}),
    Kind("vaccine_history", {"vaccine": series}),
)
# These share the wordings of answerable questions, so that phrasing gives nothing away.
UNANSWERABLE = (
    Kind("latest_result", {"test": every}),
    Kind("trend", {"test": every}),
    Kind("results_in_period", {"test": every}, BOUNDED),
    Kind("diagnosis", {"problem": every}),
    Kind("current_drug", {"drug": every}),
    Kind("current_drug_class", {"drug_class": every}),
    Kind("last_vaccine", {"vaccine": every}),
    Kind("last_procedure", {"procedure": every}),
    Kind("not_in_any_chart", {}),
)

TIERS = {
    "one fact": ONE_FACT,
    "period or list": PERIOD_OR_LIST,
    "longitudinal": LONGITUDINAL,
    "unanswerable": UNANSWERABLE,
}
