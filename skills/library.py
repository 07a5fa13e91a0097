"""Every skill that a role may name."""

from skills.alerts.escalation import escalate_critical_results, escalate_emergency, notify_code
from skills.alerts.wearables import watch_wearables
from skills.kidneys import assess_kidney_function, detect_kidney_injury, estimate_kidney_failure_risk
from skills.medications.adherence import check_medication_adherence
from skills.medications.checks import check_drug_interactions, check_renal_dosing
from skills.proposals import propose_follow_up, propose_referral, propose_repeat_test
from skills.reports import draft_review_report
from skills.result_note import draft_result_note, revise_result_notes
from skills.symptoms import collect_presenting_symptoms
from skills.team.care_plan import follow_care_plan, reconcile_care_plan
from skills.team.follow_up import review_monitoring
from skills.team.missed_doses import revise_medication_plan, track_doses, watch_doses
from skills.team.prevention import plan_prevention
from skills.team.response import respond_to_emergency
from skills.team.risks import assess_long_term_risks
from skills.team.scheduling import book_requested_visits
from skills.team.specialists import assess_new_orders, note_new_orders
from skills.team.summaries import keep_daily_summaries, monitor_vitals
from skills.team.triage import take_triage_case, triage_arrival
from skills.trends import analyse_longitudinal_trend
from skills.vitals import classify_blood_pressure, score_news2

_LIBRARY = (
    *(escalate_critical_results, watch_wearables, escalate_emergency, notify_code),
    *(monitor_vitals, collect_presenting_symptoms, score_news2, classify_blood_pressure, analyse_longitudinal_trend),
    *(assess_kidney_function, detect_kidney_injury, estimate_kidney_failure_risk),
    *(check_drug_interactions, check_renal_dosing, check_medication_adherence),
    *(draft_result_note, revise_result_notes, draft_review_report),
    *(propose_repeat_test, propose_referral, propose_follow_up),
    *(keep_daily_summaries, review_monitoring, book_requested_visits, triage_arrival, take_triage_case),
    *(respond_to_emergency, track_doses, revise_medication_plan, assess_long_term_risks, plan_prevention),
    *(note_new_orders, assess_new_orders, reconcile_care_plan, follow_care_plan, watch_doses),
)
SKILLS = {skill.declaration.name: skill for skill in _LIBRARY}
