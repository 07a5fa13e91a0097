"""A clinician's word that a rule should not alert for one patient, for a time. It is a page, and so is signed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlmodel import col, select

from connectors.contracts import Line
from fhir_mapping.errors import ChartgateError
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.store.charts import ChartReader
from gateway.store.pages import append_page, chart_of, writing_of
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage
from gateway.store.tables.agents import OPEN_STATUS
from skills.alerts.policy import ALERTING
from skills.alerts.rules import exemptable_rules, sides_of_lab_rules
from skills.contract import Writing

EXEMPTIONS = "exemptions"


@dataclass(frozen=True)
class Exemption:
    id: str
    patient: str
    name: str
    rule: str
    reason: str
    by: str
    expires: datetime


def exempt(store: Store, clinician: Principal, chart: str, rule: str, reason: str, days: float) -> str:
    """It replaces any earlier exemption from the same rule. Returns its id."""
    rules = {each.lower(): each for each in exemptable_rules(store.tables)}
    longest = store.tables[ALERTING].longest_exemption_days
    for whole, sides in sides_of_lab_rules(store.tables).items():
        if rule.lower() == whole.lower():
            raise ChartgateError(rule, "an exemption covers one side of a test", f"choose {' or '.join(sides)}")
    if rule.lower() not in rules:
        raise ChartgateError(rule, "there is no such rule", f"choose one of: {', '.join(rules.values())}")
    if not one_line(reason):
        raise ChartgateError("the exemption", "it has no reason")
    if not 0 < days <= longest:
        raise ChartgateError("the exemption", f"it must expire, and within {longest} days")
    rule, expires = rules[rule.lower()], store.clock() + timedelta(days=days)
    title = f"Exempt from {rule} alerts until {expires:%Y-%m-%d %H:%M %Z}"
    writing = Writing(EXEMPTIONS, title, (Line(one_line(reason)),), key=rule, expires=expires)
    return store.write(lambda transaction: append_page(transaction, clinician, chart, writing, ""))


def list_exemptions(store: Store, principal: Principal) -> list[Exemption]:
    """Those in force, the soonest to expire first."""
    query = select(AuthoredPage).filter_by(document=EXEMPTIONS, status=OPEN_STATUS[EXEMPTIONS])
    found = []
    with store.read(principal, EXEMPTIONS) as session:
        for page in session.exec(query.where(col(AuthoredPage.current))).all():
            writing, chart = writing_of(page), ChartReader(session, principal, chart_of(session, page.record))
            if writing.expires and store.clock() < writing.expires:
                reason = writing.lines[0].text
                found.append(Exemption(page.id, chart.id, chart.name, page.key, reason, page.writer, writing.expires))
    return sorted(found, key=lambda exemption: exemption.expires)
