"""One episode is one alert. It is raised again only when it worsens, and withdrawn when its evidence is."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from connectors.contracts import Line, paragraph
from skills.alerts.critical_results import rule_for
from skills.contract import PRIORITIES, Chart, Finding, Writing, most_urgent

FINDINGS_KEPT = 10
READS = ("alerts", "exemptions")
WRITES = ("alerts", "escalations")

Recheck = Callable[[Finding], Finding | Line]
"""A finding as its evidence now stands, or why it no longer holds."""
Corrections = list[tuple[Finding, Line]]
"""Findings as they were, each with what became of it."""


def update_alerts(chart: Chart, findings: Sequence[Finding], now: datetime, recheck: Recheck | None = None) -> bool:
    """Whether anything was escalated."""
    alerts = {alert.key: alert for alert in chart.open_pages("alerts") if alert.findings}
    news = _unheard(chart, findings, now)
    writings = _corrected_since_resolved(chart, recheck) if recheck else []
    writings += [
        writing
        for rule in dict.fromkeys([*alerts, *(finding.rule for finding in news)])
        for writing in _next_writings(alerts.get(rule), [each for each in news if each.rule == rule], recheck)
    ]
    for writing in writings:
        chart.append(writing)
    return any(writing.document == "escalations" for writing in writings)


def exemption_for(rule: str, scale: str) -> str:
    """The name of the exemption that covers it. A test's has a side: who expects it high must still hear of it low."""
    test = rule.removeprefix(rule_for(""))
    return rule if test == rule else f"{scale.partition(' ')[0]} {test}"


def _unheard(chart: Chart, findings: Sequence[Finding], now: datetime) -> list[Finding]:
    """Without what a clinician has exempted or already resolved. No exemption covers a sender's own flag."""
    if not findings:
        return []
    exempt = {page.key for page in chart.open_pages("exemptions") if page.expires and now < page.expires}
    rules = {finding.rule for finding in findings}
    resolved = [each for rule in rules for alert in chart.past_pages("alerts", rule) for each in alert.findings]
    return [
        finding
        for finding in findings
        if (finding.is_senders_flag or exemption_for(finding.rule, finding.scale) not in exempt)
        and not any(_repeats(finding, earlier) for earlier in resolved)
    ]


def _next_writings(alert: Writing | None, news: list[Finding], recheck: Recheck | None) -> list[Writing]:
    before = alert.findings if alert else ()
    checked = [recheck(finding) if recheck else finding for finding in before]
    standing = [each for each in checked if isinstance(each, Finding)]
    told = [then for then, now in zip(before, checked, strict=True) if isinstance(now, Finding)]
    findings, corrections = _joined(standing, news), _corrections(before, checked)
    if alert and not findings:
        return [_withdrawn(alert, corrections)]
    if findings == before:
        return []
    worse = [each for each in findings if each not in before and each.priority != "routine" and _is_worse(each, told)]
    updated = _alert(findings, _worst(worse or _episode(findings[0], findings)), corrections)
    return [updated, replace(updated, document="escalations", findings=(), corrects=())] if worse else [updated]


def _corrected_since_resolved(chart: Chart, recheck: Recheck) -> list[Writing]:
    """The patient may have been treated for it. It takes in nothing worse, which must be raised afresh."""
    writings = []
    for alert in chart.past_pages("alerts", ""):
        checked = [recheck(finding) for finding in alert.findings]
        if corrections := _corrections(alert.findings, checked):
            findings = tuple(
                now if now.severity < then.severity else then
                for then, now in zip(alert.findings, checked, strict=True)
                if isinstance(now, Finding) and now.scale == then.scale
            )
            writings.append(
                _alert(findings, _worst(_episode(findings[0], findings)), corrections)
                if findings
                else _withdrawn(alert, corrections)
            )
    return writings


def _corrections(before: Sequence[Finding], checked: Sequence[Finding | Line]) -> Corrections:
    """What has gone or become milder. A result that has only changed its status is neither."""
    return [
        (then, now if isinstance(now, Line) else Line(f'"{then.title}" was corrected to "{now.title}".'))
        for then, now in zip(before, checked, strict=True)
        if isinstance(now, Line) or now.scale != then.scale or now.severity < then.severity
    ]


def _joined(findings: list[Finding], news: list[Finding]) -> tuple[Finding, ...]:
    """Newest first. A long episode keeps its latest findings and its worst."""
    for new in news:
        same = [each for each in findings if _is_same_evidence(new, each)]
        if not any(each.scale == new.scale and each.severity > new.severity for each in same):
            priority = most_urgent(new.priority, *(each.priority for each in same))
            findings = [replace(new, priority=priority), *(each for each in findings if each not in same)]
    ordered = sorted(findings, key=lambda each: each.latest, reverse=True)
    worst = _worst(_episode(ordered[0], ordered)) if ordered else None
    return tuple(each for place, each in enumerate(ordered) if place < FINDINGS_KEPT or each is worst)


def _alert(findings: tuple[Finding, ...], lead: Finding, corrections: Corrections) -> Writing:
    priority = most_urgent(*(each.priority for each in findings))
    # Uncited, since a result that is no longer evidence must not hold up an approval by changing again.
    lines = (*(each.line for each in findings), *(Line(why.text) for _, why in corrections))
    corrects = tuple(finding for finding, _ in corrections)
    return Writing("alerts", lead.title, lines, priority, lead.rule, findings, corrects=corrects)


def _withdrawn(alert: Writing, corrections: Corrections) -> Writing:
    lines = (*(why for _, why in corrections), paragraph("The alert had said:"), *alert.lines)
    return replace(alert, lines=lines, findings=(), is_withdrawn=True, corrects=alert.findings)


def _episode(finding: Finding, others: Iterable[Finding]) -> list[Finding]:
    return [each for each in others if each.scale == finding.scale and each.latest >= finding.episode_start]


def _worst(findings: list[Finding]) -> Finding:
    return max(findings, key=lambda each: (-PRIORITIES.index(each.priority), each.severity))


def _is_worse(finding: Finding, told: list[Finding]) -> bool:
    episode = _episode(finding, told)
    is_more_urgent = all(PRIORITIES.index(finding.priority) < PRIORITIES.index(each.priority) for each in episode)
    return is_more_urgent or all(finding.severity > each.severity for each in episode)


def _repeats(finding: Finding, resolved: Finding) -> bool:
    """Whether it is the resolved finding again, in a version that is no worse or as another source's copy."""
    if (finding.rule, finding.scale) != (resolved.rule, resolved.scale):
        return False
    has_other_source = {c.source for c in finding.line.cites} != {c.source for c in resolved.line.cites}
    is_copy = has_other_source and (finding.at, finding.severity) == (resolved.at, resolved.severity)
    return is_copy or (_is_same_evidence(finding, resolved) and finding.severity <= resolved.severity)


def _is_same_evidence(one: Finding, other: Finding) -> bool:
    if one.until and other.until:
        return one.at <= other.until and other.at <= one.until
    ours, theirs = ({(cite.source, cite.reference) for cite in each.line.cites} for each in (one, other))
    # A score is the same one after a normal reading has joined it.
    return not ours.isdisjoint(theirs) and (ours == theirs or one.at == other.at)
