"""The skills that are run on demand, on invented charts, in the sandbox."""

import pytest

from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.reports import DoseReport
from gateway.access.roles import ROLES
from gateway.agents.on_demand import run_on_demand
from gateway.store.directory import find_chart, find_record
from gateway.store.tables import AuthoredPage, Record
from gateway.sync.wearables.reports import report_dose
from skills.library import SKILLS
from tests.ehrs import only
from tests.samples import OPERATOR, SYNTHEA, alerts, import_paths, load, patient, rows
from tests.skills.charts import (
    ago,
    creatinine,
    dispensed,
    given,
    observation,
    order,
    pressure,
    problem,
    resource,
    vitals,
)

WOMAN, MAN = patient(born="1956-01-01", gender="female"), patient(born="1961-01-01", gender="male")
DIALYSIS = resource(
    "Procedure", status="completed", code={"text": "Renal dialysis"}, performedDateTime=ago(days=2).isoformat()
)


def report(store, dose):
    report_dose(store, OPERATOR, find_record(store, "ada").id, dose)


def graded(review):
    return [(each["grade"], *each["ingredients"]) for each in review.findings]


def test_each_skill_has_a_role_that_covers_it_and_the_assistant_has_those_that_write_nothing():
    assert {name for role in ROLES.values() for name in role.skills} == SKILLS.keys()
    assert set(ROLES["assistant"].skills) == {name for name, each in SKILLS.items() if not each.declaration.writes}
    for role, declared in [(each, SKILLS[name].declaration) for each in ROLES.values() for name in each.skills]:
        for action, needed in (("read", declared.reads), ("append", declared.writes), ("call", declared.calls)):
            assert role.may.get(action, set()) >= set(needed)


def test_kidney_function_cites_its_rule_and_inputs_and_says_what_disagrees(ward, run):
    results = creatinine("176.8", "umol/L"), observation("9318-7", 3, "mg/mmol"), observation("33914-3", 70, "")
    load(ward, WOMAN, creatinine("1.0", days=30), *results)
    found = run("assess_kidney_function", role="assistant")
    assert (str(found.egfr), found.g_stage, found.a_stage, found.rule[:12]) == ("26.38", "G4", "A2", "CKD-EPI 2021")
    assert {line["cites"][0]["id"] for line in found.inputs} == {each["id"] for each in results}
    assert "own eGFR is in another stage" in found.summary


@pytest.mark.parametrize(
    ("chart", "reason"),
    [
        ([WOMAN, creatinine(1, days=366)], "no creatinine"),
        ([WOMAN, creatinine(1, days=9), creatinine(90, "furlongs")], "cannot be used"),
        ([WOMAN, creatinine(120)], "cannot be used"),
        ([WOMAN, creatinine("<0.2")], "cannot be used"),
        ([patient(), creatinine(1)], "age and sex"),
        ([patient(born="2008-03-03", gender="male"), creatinine(1)], "for adults"),
        ([WOMAN, DIALYSIS, creatinine(6)], "dialysis"),
    ],
)
def test_kidney_function_is_not_assessable_rather_than_normal(ward, run, chart, reason):
    load(ward, *chart)
    assert reason in run("assess_kidney_function").reason


@pytest.mark.parametrize(
    ("chart", "expected"),
    [
        ([creatinine(1, days=7), creatinine(2)], "stage 2"),
        ([creatinine(1, days=7), creatinine("1.4")], "does not meet"),
        ([creatinine(1, days=7, minutes=1), creatinine(2)], "as a baseline"),
        ([creatinine(1, days=10), creatinine(2, days=8)], "no usable creatinine"),
        ([creatinine(6, days=1), creatinine(7)], "already in G5"),
        ([DIALYSIS, creatinine(2, days=1), creatinine(4)], "on dialysis"),
    ],
)
def test_acute_injury_needs_a_baseline(ward, run, chart, expected):
    load(ward, WOMAN, *chart)
    assert expected in str(vars(run("detect_kidney_injury")))


def test_failure_risk_needs_reduced_filtration_and_urine_and_goes_into_a_referral(ward, run):
    load(ward, MAN, creatinine("1.0", days=200))
    assert "G3 to G5" in run("estimate_kidney_failure_risk").reason
    load(ward, creatinine("2.732"))
    assert "urine" in run("estimate_kidney_failure_risk").reason
    load(ward, observation("14959-1", 300, "mg/g"))
    risk = run("estimate_kidney_failure_risk")
    assert [float(risk.two_year_percent), float(risk.five_year_percent)] == pytest.approx([13.2, 35.6], abs=0.2)
    referral = run("propose_referral", to="Nephrology", reason="Falling eGFR")
    assert [(each.document, each.key) for each in referral.writings] == [("proposals", "referral: nephrology")]
    assert "supports multidisciplinary kidney care" in referral.pages[0]


@pytest.mark.parametrize(
    ("series", "concerns"),
    [("1.0 1.15 1.3 1.5", ["progression", "rapid"]), ("1.0 1.1 0.95 1.05", []), ("1.0 1.0 0.95 1.6", ["the"])],
)
def test_a_years_decline_in_filtration_ignores_reported_values(ward, run, series, concerns):
    results = (creatinine(value, days=360 - 120 * place) for place, value in enumerate(series.split()))
    load(ward, WOMAN, *results, observation("33914-3", 5, "mL/min"))
    assert [each.split()[0] for each in run("analyse_longitudinal_trend").concerns] == concerns


def test_blood_pressure_needs_two_days_and_news2_fresh_values(ward, run):
    load(ward, WOMAN, pressure(150, 80, ago(hours=5)), pressure(140, 80, ago(hours=6)))
    assert ("on 2 days" in run("classify_blood_pressure").reason, "4 hours" in run("score_news2").reason) == (
        True,
        True,
    )
    load(ward, pressure(124, 70, ago(days=9)), *vitals(pulse=70))
    assert run("classify_blood_pressure").summary == "Mean 138/77 mmHg, of 3 readings on 2 days: stage 1."
    assert run("score_news2").summary.startswith("NEWS2 at least 0: complete the observations")


@pytest.mark.parametrize(
    ("drugs", "expected"),
    [
        ("lisinopril 10 MG; everolimus 5 MG", [("warning", "lisinopril", "everolimus")]),
        ("Losartan Potassium 50 MG; everolimus 5 MG", []),
        ("Simvastatin 20 MG; simvastatin 40 MG; Clarithromycin", [("high priority", "simvastatin", "clarithromycin")]),
        ("atorvastatin; clarithromycin; morphine; phenelzine", []),
        ("simvastatin; erythromycin Ophthalmic Ointment; Erythromycin 0.5% eye gel; erythromycin 2% gel", []),
        ("simvastatin; erythromycin gel capsule", [("high priority", "simvastatin", "erythromycin")]),
        ("escitalopram 10 MG; escitalopram 20 MG; hydroxychloroquine", []),
        ("ondansetron; citalopram", [("high priority", "citalopram", "ondansetron")]),
        ("naproxen; losartan / hydrochlorothiazide", [("warning", "naproxen", "losartan", "hydrochlorothiazide")]),
        ("naproxen; losartan", []),
    ],
)
def test_interactions_are_by_ingredient_and_each_is_reported_once(ward, run, drugs, expected):
    load(ward, WOMAN, *map(order, drugs.split("; ")))
    assert graded(run("check_drug_interactions")) == expected


def test_a_review_shows_dates_and_unchecked_drugs_and_never_clears_the_list(ward, run):
    load(ward, WOMAN)
    assert "does not show" in run("check_drug_interactions").reason
    ordered = order("lisinopril 10 MG")
    filled = dispensed("Zestril", 10, authorizingPrescription=[{"reference": f"MedicationRequest/{ordered['id']}"}])
    load(ward, ordered, filled, dispensed("lisinopril", 2, status="cancelled"), order("sildenafil"))
    review = run("check_drug_interactions")
    assert [each["text"] for each in review.inputs] == [
        "lisinopril 10 MG, ordered 2025-01-10, last dispensed 2026-02-20"
    ]
    assert (review.unchecked, "not a complete check" in review.summary) == (["sildenafil"], True)


@pytest.mark.parametrize(("hours", "expected"), [(36, [("contraindicated", "enalapril", "sacubitril")]), (37, [])])
def test_a_stopped_ace_inhibitor_counts_for_36_hours(ward, run, hours, expected):
    load(ward, WOMAN, order("sacubitril / valsartan"), given("enalapril", hours=hours))
    assert graded(run("check_drug_interactions")) == expected


def test_renal_dosing_changes_at_the_labels_edges(ward, run):
    load(ward, WOMAN, order("metformin"), order("ibuprofen"), given("iohexol", hours=40))
    assert "no creatinine" in run("check_renal_dosing").reason
    contrast, reassess = ("warning", "metformin", "iohexol"), ("warning", "metformin")
    stop = [("contraindicated", "metformin"), ("warning", "ibuprofen")]
    cases = (
        ("1.00", 61, []),
        ("1.01", 60, [contrast]),
        ("1.26", 46, [contrast]),
        ("1.28", 45, [reassess, contrast]),
        ("1.80", 30, [reassess, contrast]),
        ("1.85", 29, stop),
    )
    for day, (value, egfr, expected) in enumerate(cases):
        load(ward, creatinine(value, days=55 - 10 * day))
        review = run("check_renal_dosing")
        assert (review.summary[:7], graded(review)) == (f"eGFR {egfr}", expected)


@pytest.mark.parametrize(
    ("drug", "fills", "expected"),
    [
        ("metformin", [(99, 40), (50, 40)], ("80.0", False)),
        ("metformin", [(99, 40), (50, 39)], ("79.0", True)),
        ("dolutegravir", [(99, 45), (50, 45)], ("90.0", False)),
        ("dolutegravir", [(99, 45), (50, 44)], ("89.0", True)),
        ("metformin", [(90, 91), (1, 30)], ("100.0", False)),
        ("metformin", [(89, 30), (50, 30)], None),
        ("metformin", [(99, 30)], None),
        ("metformin", [(99, 30), (50, None)], None),
        ("metformin", [], None),
    ],
)
def test_days_covered(ward, run, drug, fills, expected):
    load(ward, WOMAN, order(f"{drug} Oral Tablet"), *(dispensed(drug, *fill) for fill in fills))
    review = run("check_medication_adherence")
    found = review.orders[0]["dispensing"] if review.type != "NotAssessable" else None
    assert (found and (str(found["percent"]), found["is_concern"])) == expected


def test_a_switch_within_a_class_is_one_treatment(ward, run):
    load(ward, WOMAN, order("losartan"), dispensed("lisinopril", 99, 50), dispensed("losartan", 49, 50))
    assert str(run("check_medication_adherence").orders[0]["dispensing"]["percent"]) == "100.0"


def test_missed_doses_are_the_patients_own_reports(ward, run):
    daily = [{"timing": {"repeat": {"frequency": 1, "period": 1, "periodUnit": "d"}}}]
    load(ward, WOMAN, order("lisinopril 10 MG", dosageInstruction=daily), given("lisinopril", "not-done", days=5))
    for day, was_taken in ((1, True), (2, False)):
        report(ward, DoseReport(at=ago(days=day), medication="Lisinopril", taken=was_taken))
    assert run("check_medication_adherence").concerns == []
    report(ward, DoseReport(at=ago(days=3), medication="lisinopril", taken=False))
    concern = "lisinopril 10 MG: In 7 days, doses taken: 1; missed: 2; unaccounted for: 4."
    assert run("check_medication_adherence").concerns == [concern]


def test_a_code_needs_an_emergency_and_neither_is_called_twice(ward, clock, run):
    load(ward, WOMAN)
    assert "no emergency" in run("notify_code", reason="Collapsed").reason
    assert [run("escalate_emergency", reason=why).is_new for why in ("Collapsed", "Collapsed")] == [True, False]
    assert [run("notify_code", reason="Collapsed").is_new for _ in range(2)] == [True, False]
    clock.advance(minutes=30)
    assert run("notify_code", reason="Nobody came").is_new
    assert [page.key for page in rows(ward, AuthoredPage, document="codes")] == ["rapid response"] * 2
    with pytest.raises(ChartgateError, match="the codes are"):
        run("notify_code", reason="Collapsed", code="purple")


def test_a_presentation_gathers_complaint_vitals_and_history(ward, run):
    load(ward, WOMAN, problem("Angina"), order("aspirin"), *vitals(pulse=112))
    assert "no complaint" in run("collect_presenting_symptoms").reason
    load(ward, observation("8661-1", "Chest pain", None, category="survey"))
    (page,) = run("collect_presenting_symptoms", complaint="Short of breath").pages
    assert [
        word for word in ("Short of breath", "Chest pain", "Pulse 112", "Angina", "aspirin") if word not in page
    ] == []


def test_a_follow_up_has_a_date_and_replaces_the_one_that_waits(ward, run):
    load(ward, WOMAN)
    for days in (14, 7):
        (page,) = run("propose_follow_up", about="Blood pressure", reason="Rising", within_days=days).pages
    assert page == "Proposed follow-up by 2026-03-09: blood pressure\nRising"
    assert [page.key for page in rows(ward, AuthoredPage, current=True)] == ["follow-up: blood pressure"]


@only("plain")
def test_a_refresh_pulls_the_patient_first(site, sandbox):
    site.ehr.put(WOMAN)
    site.pull()
    site.ehr.put(creatinine(2))

    def assess(**arguments):
        chart = find_chart(site.store, "ada")
        skill = "assess_kidney_function"
        return run_on_demand(site.store, sandbox, OPERATOR, "assistant", chart, skill, arguments, write=False).result

    assert (assess()["type"], assess(refresh=True)["g_stage"]) == ("NotAssessable", "G4")


def test_a_chart_from_files_cannot_be_refreshed(ward, run):
    load(ward, WOMAN, order("metformin"))
    assert "fresh pull" in run("check_drug_interactions", refresh=True).reason


def test_a_healthy_synthea_patient_gets_a_report_and_no_alert(ward, run):
    import_paths(ward, SYNTHEA / "young-adult.json.gz")
    (report,) = run("draft_review_report", rows(ward, Record)[0].chart).pages
    assert ("Not assessable: no creatinine" in report, alerts(ward)) == (True, [])
