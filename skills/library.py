"""Every skill that a role may name."""

from skills.escalation import escalate_critical_results
from skills.proposals import propose_repeat_test
from skills.result_note import draft_result_note

SKILLS = {
    skill.declaration.name: skill for skill in (escalate_critical_results, draft_result_note, propose_repeat_test)
}
