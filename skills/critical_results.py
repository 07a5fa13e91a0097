"""Which newly arrived results are critical, and how urgently. The screen at commit and the skill share this rule."""

from dataclasses import dataclass
from datetime import timedelta

from connectors.contracts import Demographics, LabArrival, LabResult
from skills.contract import Priority, most_urgent
from skills.critical_limits import limits_for, rule_for

CRITICAL_FLAGS = frozenset({"HH", "LL", "AA"})
ADULT_YEARS = 18
FRESH = timedelta(hours=24)
STILL_NEWS = timedelta(days=7)
# Cultures take weeks. Past this a result is history, even if a back-load stamps it as issued today.
OLDEST_SPECIMEN = timedelta(days=30)


@dataclass(frozen=True)
class CriticalResult:
    result: LabResult
    test: str
    reason: str
    priority: Priority

    @property
    def rule(self) -> str:
        return rule_for(self.test)


def critical_results(arrival: LabArrival, patient: Demographics) -> list[CriticalResult]:
    if patient.is_deceased:
        return []
    judged = (_judge(result, patient, news) for result in arrival.results if (news := _news(result, arrival)))
    return [critical for critical in judged if critical]


def _news(result: LabResult, arrival: LabArrival) -> Priority | None:
    """History wakes nobody. Age is counted at arrival, so that a delayed run cannot lose an emergency."""
    issued = result.issued or result.collected
    if issued is None:
        return "emergency" if arrival.is_live else None
    age, specimen_age = arrival.at - issued, arrival.at - (result.collected or issued)
    if specimen_age > OLDEST_SPECIMEN:
        return None
    if age <= FRESH:
        return "emergency"
    return "urgent" if age <= STILL_NEWS and arrival.is_live and result.citation.version == 1 else None


def _judge(result: LabResult, patient: Demographics, priority: Priority) -> CriticalResult | None:
    limits = limits_for(result)
    test = limits.name if limits else result.name.lower() or "result"
    is_flagged = not CRITICAL_FLAGS.isdisjoint(result.flags)
    # An unknown age is judged as an adult's rather than not at all.
    is_child = patient.age_years is not None and patient.age_years < ADULT_YEARS
    if limits and result.quantity and not is_child and (breach := limits.breach(result.quantity)):
        if limits.knows_unit(result.quantity):
            return CriticalResult(result, test, f"{breach} ({limits.source})", priority)
        if not is_flagged:
            reason = f"its unit is not recognised; read as {limits.unit or 'a ratio'}, it is {breach}"
            return CriticalResult(result, test, reason, "urgent")
    return CriticalResult(result, test, "flagged critical by the laboratory", priority) if is_flagged else None


def priority_of(criticals: list[CriticalResult]) -> Priority | None:
    return most_urgent(*(critical.priority for critical in criticals)) if criticals else None
