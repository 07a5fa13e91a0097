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
from skills.trends import analyse_longitudinal_trend
from skills.vitals import classify_blood_pressure, monitor_vitals, score_news2

_LIBRARY = (
    *(escalate_critical_results, watch_wearables, escalate_emergency, notify_code),
    *(monitor_vitals, collect_presenting_symptoms, score_news2, classify_blood_pressure, analyse_longitudinal_trend),
    *(assess_kidney_function, detect_kidney_injury, estimate_kidney_failure_risk),
    *(check_drug_interactions, check_renal_dosing, check_medication_adherence),
    *(draft_result_note, revise_result_notes, draft_review_report),
    *(propose_repeat_test, propose_referral, propose_follow_up),
)
SKILLS = {skill.declaration.name: skill for skill in _LIBRARY}
