"""The skills that raise emergencies."""

from datetime import timedelta
from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from connectors.contracts import Demographics, LabArrival, LabConnector, LabResult, Line
from skills.alerts import early_warning as news2
from skills.alerts.critical_results import analyte_of_rule, breach_of, critical_results, judge
from skills.alerts.episodes import READS, WRITES, update_alerts
from skills.alerts.policy import ALERTING
from skills.circumstances import Case
from skills.contract import BadArguments, Chart, Finding, NotAssessable, Now, Writing, skill
from skills.tables import Tables

Reason = Annotated[str, Meta(min_length=1, max_length=500, description="Why, in a sentence.")]


@skill(reads=READS, writes=WRITES)
def escalate_critical_results(
    labs: LabConnector, patient: Demographics, chart: Chart, tables: Tables, now: Now
) -> None:
    """Raise the critical results and early warning scores that have just arrived, and withdraw corrected ones."""
    judging, arrival = _Judging(labs, patient, tables, now), labs.arrival()
    findings = [] if patient.is_deceased else [*judging.results(arrival), *judging.vitals(arrival)]
    update_alerts(chart, findings, now, judging.recheck)


class _Judging(Case):
    def results(self, arrival: LabArrival) -> list[Finding]:
        return [self._since_recovery(finding) for finding in critical_results(arrival, self.patient, self.tables)]

    def vitals(self, arrival: LabArrival) -> list[Finding]:
        arrived = news2.fresh_vitals(arrival, self.tables)
        if not arrived or news2.why_not_scored(self.patient, self.circumstances, self.tables):
            return []
        charted = self.labs.measurements(news2.VITAL_SIGNS, self.tables[ALERTING].vitals_fresh_since(arrival.at))
        score = news2.score_of([*charted, *arrived], self.circumstances.is_on_scale_2, self.tables, arrival.at)
        finding = news2.early_warning(score, {each.citation for each in arrived}, self.tables, arrival.at)
        return [self._since_low_score(finding)] if finding else []

    def recheck(self, finding: Finding) -> Finding | Line:
        if finding.until or not finding.line.cites:
            return finding
        results = self.labs.standing(finding.line.cites)
        if {result.citation for result in results} == set(finding.line.cites):
            return finding
        return self._judged_again(finding, results) or _why_withdrawn(finding, results)

    def _judged_again(self, finding: Finding, results: list[LabResult]) -> Finding | None:
        if finding.rule == news2.RULE:
            vitals = [each for result in results for each in result.measurements]
            score = news2.score_of(vitals, self.circumstances.is_on_scale_2, self.tables, self.now)
            return news2.early_warning(score, {each.citation for each in vitals}, self.tables, finding.at)
        again = judge(results[0], self.patient, self.tables, finding.priority, finding.at) if results else None
        return again if again and again.rule == finding.rule else None

    def _since_recovery(self, finding: Finding) -> Finding:
        """A result within the limits ends an episode, so a relapse is raised even if nobody closed the alert."""
        analyte = analyte_of_rule(finding.rule, self.tables)
        if analyte is None or (finding.is_senders_flag and not self._has_limits_breached(finding)):
            return finding
        earlier = self.labs.measurements((analyte,), finding.episode_start)
        within = (each for each in earlier if each.is_exact and not breach_of(each, self.patient, self.tables))
        recovered = [each.at for each in within if each.at and each.at < finding.at]
        return replace(finding, episode_start=max(recovered)) if recovered else finding

    def _since_low_score(self, finding: Finding) -> Finding:
        start = finding.episode_start
        earlier = self.labs.measurements(news2.VITAL_SIGNS, self.tables[ALERTING].vitals_fresh_since(start))
        recovered = news2.last_recovery(earlier, self.circumstances.is_on_scale_2, self.tables, finding.at)
        return replace(finding, episode_start=max(start, recovered or start))

    def _has_limits_breached(self, finding: Finding) -> bool:
        """If only the sender thinks it critical, our limits cannot say that an earlier value was a recovery."""
        measured = (each for result in self.labs.standing(finding.line.cites) for each in result.measurements)
        return any(breach_of(each, self.patient, self.tables) for each in measured)


def _why_withdrawn(finding: Finding, results: list[LabResult]) -> Line:
    corrected = [result for result in results if result.citation not in finding.line.cites]
    if not corrected:
        return Line(f'Withdrawn: a result behind "{finding.title}" was retracted, or is another patient\'s.')
    now = "; ".join(result.line.text for result in corrected)
    return Line(f'Withdrawn: "{finding.title}" was corrected to {now}.', tuple(each.citation for each in corrected))


class Emergency(Struct):
    reason: Reason


class Escalated(Struct, frozen=True, tag=True):
    is_new: bool
    """False if clinicians have already been called for this."""


@skill(reads=READS, writes=WRITES)
def escalate_emergency(
    patient: Demographics, chart: Chart, tables: Tables, now: Now, emergency: Emergency
) -> Escalated | NotAssessable:
    """Raise an emergency that no rule covers. The alert and its escalation are committed together."""
    if patient.is_deceased:
        return NotAssessable("the patient has died")
    reason, start = emergency.reason, tables[ALERTING].vital_episode_start(now)
    finding = Finding("emergency", f"Emergency: {reason}", Line(reason), "emergency", reason, Decimal(0), now, start)
    return Escalated(update_alerts(chart, [finding], now))


class Code(Struct):
    reason: Reason
    code: Annotated[str, Meta(description="One of the `codes` in the table `alerting`.")] = "rapid response"


@skill(reads=("alerts", "codes"), writes=("codes",))
def notify_code(chart: Chart, tables: Tables, now: Now, call: Code) -> Escalated | NotAssessable:
    """Call one of the hospital's emergency teams, for a patient who has an open emergency alert."""
    policy = tables[ALERTING]
    if call.code not in policy.codes:
        raise BadArguments(f"the codes are: {', '.join(policy.codes)}")
    emergencies = [alert for alert in chart.open_pages("alerts") if alert.priority == "emergency"]
    if not emergencies:
        return NotAssessable("no emergency alert is open; escalate the emergency first")
    if any(page.expires and now < page.expires for page in chart.past_pages("codes", call.code)):
        return Escalated(is_new=False)
    lines = (Line(call.reason), *(line for alert in emergencies for line in alert.lines[:1]))
    expires = now + timedelta(minutes=policy.code_repeat_minutes)
    chart.append(Writing("codes", f"{call.code.capitalize()} called", lines, "emergency", call.code, expires=expires))
    return Escalated(is_new=True)
