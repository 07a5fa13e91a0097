"""What must be true afterwards. Each function yields the ways in which it is not."""

from collections import Counter, defaultdict

from sqlmodel import col, select

from fhir_mapping.notes import OUR_SYSTEM
from gateway.store.tables import AuthoredPage, Event, Filing, Identifier, Message, PagerMessage, Record, Version


def charted_once(session, accepted):
    kept = Counter(session.exec(select(Message.control_id).filter_by(state="charted")))
    written = select(Message.control_id, Version.type, Version.record).where(
        Event.cause == Message.event, Version.event == Event.id, col(Version.type).in_(("Observation", "Encounter"))
    )
    charts = dict(session.exec(select(Record.id, Record.chart)).all())
    versions = Counter((id, type, charts[record]) for id, type, record in session.exec(written))
    chart_of = _charts_by_number(session)
    for message in accepted:
        type = "Encounter" if message.kind == "admission" else "Observation"
        counts = kept[message.control_id], versions[message.control_id, type, *chart_of[message.number]]
        if counts != (1, 1):
            yield f"{message.control_id} is kept {counts[0]} times and charted {counts[1]} times"
    if versions.total() != len(accepted):
        yield f"{len(accepted)} messages made {versions.total()} results and visits"


def one_alert_each(session, accepted, paged):
    chart_of = _charts_by_number(session)
    expected = Counter(chart for each in accepted if each.kind == "critical" for chart in chart_of[each.number])
    alerts = _pages(session, "alerts", AuthoredPage.priority == "emergency")
    if (found := Counter(alerts.values())) != expected:
        yield f"emergency alerts are missing for {expected - found}, and too many for {found - expected}"
    if unwritten := expected.keys() - _pages(session, "drafts").values():
        yield f"no note was drafted for {unwritten}"
    if unpaged := alerts.keys() - {page["alert"] for page in paged}:
        yield f"nobody was paged for {unpaged}"
    first_pages = Counter(session.exec(select(PagerMessage.about).filter_by(kind="alert", fallback_reason="")))
    yield from (f"{about} was paged {count} times" for about, count in first_pages.items() if count > 1)


def filed_once(session, ehr):
    identifiers = (each for note in ehr.resources("DocumentReference") for each in note["identifier"])
    copies = Counter(each["value"] for each in identifiers if each["system"] == OUR_SYSTEM)
    states = dict(session.exec(select(Filing.page, Filing.state)).all())
    if not copies:
        yield "no note was filed"
    for page in {*states, *copies}:
        # An attempt that died before it reached the EHR stays unknown, for a person to settle.
        if (states.get(page), copies[page]) not in (("filed", 1), ("unknown", 0), ("returned", 0)):
            yield f"note {page} is {states.get(page)}, and the EHR has {copies[page]} of it"


def _charts_by_number(session):
    charts = defaultdict(set)
    for number, chart in session.exec(select(Identifier.value, Record.chart).where(Identifier.record == Record.id)):
        charts[number].add(chart)
    return charts


def _pages(session, document, *conditions):
    """The chart of each, or None."""
    query = select(AuthoredPage.id, Record.chart).outerjoin(Record, col(Record.id) == AuthoredPage.record)
    return dict(session.exec(query.where(AuthoredPage.document == document, AuthoredPage.current, *conditions)).all())
