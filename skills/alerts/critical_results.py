"""Which results are critical, and how urgently. The screen at commit and the patient's agent share this rule."""

from datetime import datetime, timedelta
from decimal import Decimal

from connectors.contracts import Demographics, LabArrival, LabResult, Line, Measurement
from skills.alerts.early_warning import VITAL_SIGNS
from skills.alerts.policy import ALERTING, AlertPolicy
from skills.arithmetic.limits import ANALYTES, CRITICAL_LIMITS, Breach
from skills.contract import Finding, Priority
from skills.tables import Tables

CRITICAL_FLAGS = frozenset({"HH", "LL", "AA"})


def rule_for(test: str) -> str:
    return f"critical {test}"


def analyte_of_rule(rule: str, tables: Tables) -> str | None:
    return next((key for key, analyte in tables[ANALYTES].items() if rule == rule_for(analyte.name)), None)


def critical_results(arrival: LabArrival, patient: Demographics, tables: Tables) -> list[Finding]:
    news = ((result, _urgency(result, arrival, tables[ALERTING])) for result in arrival.results)
    judged = (judge(result, patient, tables, priority, arrival.at) for result, priority in news if priority)
    return [finding for finding in judged if finding]


def judge(
    result: LabResult, patient: Demographics, tables: Tables, priority: Priority, now: datetime
) -> Finding | None:
    """What is critical about a result, however old it is."""
    judged = [(each, breach_of(each, patient, tables)) for each in result.measurements]
    measured, breach = max(judged, key=lambda pair: pair[1] is not None, default=(None, None))
    is_flagged = not CRITICAL_FLAGS.isdisjoint(result.flags)
    if measured and breach and measured.value is not None:
        reason = breach.text
    elif is_flagged:
        reason = "flagged critical by its sender"
    elif measured and breach:
        priority, reason = "urgent", "its unit is missing or not recognised, and in the usual one it would be critical"
    else:
        return None
    is_one_test = breach or result.quantity or len(judged) == 1
    test = tables[ANALYTES][measured.analyte].name if measured and is_one_test else result.name.lower() or "result"
    at = result.collected or now
    return Finding(
        rule_for(test),
        f"Critical {test}: {result.reported}",
        Line(f"{result.line.text}: {reason}", (result.citation,)),
        priority,
        *_severity(result, measured, breach),
        at=at,
        episode_start=at - timedelta(hours=tables[ALERTING].lab_episode_hours),
        is_senders_flag=is_flagged,
    )


def breach_of(measured: Measurement, patient: Demographics, tables: Tables) -> Breach | None:
    """A value in an unknown unit is read as if it were in the usual one, so that it is not taken for normal."""
    adult_limits = tables[CRITICAL_LIMITS].get(measured.analyte)
    if not (adult_limits and measured.sent and (limits := adult_limits.for_age(patient))):
        return None
    value = measured.sent.value if measured.value is None else measured.value
    breach = limits.breach(value, measured.sent.comparator, tables[ANALYTES][measured.analyte])
    return breach and breach._replace(text=f"{breach.text} ({limits.source})")


def _severity(result: LabResult, measured: Measurement | None, breach: Breach | None) -> tuple[str, Decimal]:
    """A scale on which values can be compared, and this one's place on it."""
    value, unit = (result.quantity.value, result.quantity.unit.lower()) if result.quantity else (None, "")
    if measured and measured.value is not None:
        value, unit = measured.value, ""
    if value is None or (breach is None and {"HH", "LL"}.isdisjoint(result.flags)):
        # Nothing says which of two such answers is the worse, so each is news.
        return f"flagged {result.reported.lower()}", Decimal(0)
    is_high = breach.is_high if breach else "HH" in result.flags
    return (f"high {unit}".rstrip(), value) if is_high else (f"low {unit}".rstrip(), -value)


def _urgency(result: LabResult, arrival: LabArrival, policy: AlertPolicy) -> Priority | None:
    """History wakes nobody. Age is counted at arrival, so that a delayed run cannot lose an emergency."""
    issued = result.issued or result.collected
    if issued is None:
        return "emergency" if arrival.is_live else None
    collected = result.collected or issued
    if any(measured.analyte in VITAL_SIGNS for measured in result.measurements):
        return "emergency" if collected >= policy.vitals_fresh_since(arrival.at) else None
    if arrival.at - collected > timedelta(days=policy.oldest_specimen_days):
        return None
    if arrival.at - issued <= timedelta(hours=policy.fresh_lab_hours):
        return "emergency"
    is_first_heard = arrival.is_live and result.citation not in arrival.restated
    return "urgent" if is_first_heard and arrival.at - issued <= timedelta(days=policy.late_lab_days) else None
