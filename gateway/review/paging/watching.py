"""Finds in the store what people have yet to be told. It looks at what is there, so no wake-up can be missed."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from sqlalchemy import exists
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from fhir_mapping.times import stamp
from gateway.access.policy import GATEWAY
from gateway.review.paging.locations import places_of
from gateway.review.paging.queueing import add, enqueue, follow_up
from gateway.review.paging.routing import recipients_for
from gateway.review.paging.states import UNACKNOWLEDGED, UNDER_WAY, move
from gateway.settings.paging import PagingSettings
from gateway.store.charts import ChartReader
from gateway.store.pages import LOGGED, WITHDRAWN, chart_of, writing_of
from gateway.store.processes import gateways_elsewhere
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, PagerMessage, PagingMark, Record, new_id
from gateway.store.transaction import Transaction
from skills.contract import PRIORITIES

# Far longer than a transaction lasts, so the mark never passes a page that has yet to be committed.
MARK_LAG = timedelta(hours=1)


def take_notice(store: Store) -> None:
    """With nothing new, this is a few looks at an index and no write."""
    with store.database.snapshot() as session:
        mark = session.exec(select(PagingMark)).first()
        is_recent = mark and mark.since > stamp(store.clock() - 2 * MARK_LAG)
        if mark and is_recent and not any(find(session, mark.since) for find in (_news, _overtaken, _misinformed)):
            return
    store.write(partial(_notice, store))


def switch_off(store: Store) -> None:
    """So that turning paging on again does not page for what happened in between."""
    # One machine with the wrong settings must not cancel the pages that the others are sending.
    if any(gateway.is_paging for gateway in gateways_elsewhere(store)):
        return

    def work(transaction: Transaction) -> None:
        session = transaction.session
        if mark := session.exec(select(PagingMark)).first():
            session.delete(mark)
            for message in session.exec(select(PagerMessage).where(col(PagerMessage.state).in_(UNDER_WAY))).all():
                move(transaction, message, "cancelled")

    store.write(work)


def _notice(store: Store, transaction: Transaction) -> None:
    session, paging = transaction.session, store.settings.paging
    # Paging has been on since this process read the settings, and covers what the process has written since.
    mark = session.exec(select(PagingMark)).first() or PagingMark(since=stamp(store.opened_at))
    for page in _news(session, mark.since):
        _announce(transaction, paging, page)
    for message, alert in _overtaken(session, mark.since):
        _close(transaction, paging, message, alert)
    for message in _misinformed(session, mark.since):
        enqueue(transaction, paging, follow_up(message, kind="correction"))
    mark.since = max(mark.since, stamp(transaction.moment - MARK_LAG))
    session.add(mark)


def _news(session: Session, since: str) -> list[AuthoredPage]:
    """The most urgent first, so that they come in under a storm limit."""
    has_message = exists().where(col(PagerMessage.about) == AuthoredPage.id)
    new = select(AuthoredPage).filter_by(current=True).where(AuthoredPage.at >= since, ~has_message)
    queries = (
        new.filter_by(document="escalations", status=LOGGED).where(AuthoredPage.priority != "routine"),
        new.filter_by(document="alerts", status="open", record=""),
        new.filter_by(document="codes", status=LOGGED),
    )
    pages = [page for query in queries for page in session.exec(query)]
    return sorted(pages, key=lambda page: (PRIORITIES.index(page.priority), page.event))


def _announce(transaction: Transaction, paging: PagingSettings, page: AuthoredPage) -> None:
    alert = _alert_behind(transaction.session, page)
    kind, code = ("code", page.key) if page.document == "codes" else ("alert", "")
    for recipient in recipients_for(paging, _places(transaction, page), code):
        message = PagerMessage(id=new_id(), kind=kind, recipient=recipient, priority=page.priority, about=page.id)
        message.record, message.alert = page.record, alert.id if alert else ""
        if alert and alert.status != "open":
            add(transaction, message, "cancelled")
        else:
            enqueue(transaction, paging, message)


def _places(transaction: Transaction, page: AuthoredPage) -> list[str]:
    if not (chart := chart_of(transaction.session, page.record)):
        return []
    transaction.note(GATEWAY, "read", chart, "encounters", "location", cause=page.event)
    return places_of(ChartReader(transaction.session, GATEWAY, chart))


def _alert_behind(session: Session, page: AuthoredPage) -> AuthoredPage | None:
    """The open alert with an escalation's key, else one that has been closed since the escalation was written."""
    if page.document != "escalations":
        return page if page.document == "alerts" else None
    records = select(Record.id).where(Record.chart == chart_of(session, page.record))
    query = select(AuthoredPage).filter_by(document="alerts", key=page.key, current=True)
    alerts = session.exec(query.where(col(AuthoredPage.record).in_(records))).all() if page.key else []
    fitting = (alert for alert in alerts if alert.status == "open" or alert.at >= page.at)
    return max(fitting, key=lambda alert: (alert.status == "open", alert.event), default=None)


def _overtaken(session: Session, since: str) -> Sequence[tuple[PagerMessage, AuthoredPage]]:
    """Messages whose alert has been closed. A withdrawal concerns even those that were acknowledged."""
    of_alerts = select(PagerMessage, AuthoredPage).where(
        PagerMessage.kind == "alert",
        PagerMessage.alert == AuthoredPage.id,
        AuthoredPage.document == "alerts",
        col(AuthoredPage.current),
        AuthoredPage.at >= since,
    )
    queries = (
        of_alerts.where(AuthoredPage.status == "resolved", col(PagerMessage.state).in_(UNACKNOWLEDGED)),
        of_alerts.where(AuthoredPage.status == WITHDRAWN, PagerMessage.state != "withdrawn"),
    )
    return [(message, alert) for query in queries for message, alert in session.exec(query.order_by(PagerMessage.id))]


def _misinformed(session: Session, since: str) -> list[PagerMessage]:
    """One message for each recipient who has yet to hear that an alert, though it stands, has been corrected."""
    escalation, told = aliased(AuthoredPage), aliased(PagerMessage)
    is_told = exists().where(
        col(told.kind) == "correction",
        col(told.alert) == PagerMessage.alert,
        col(told.recipient) == PagerMessage.recipient,
        col(told.first_due_at) >= AuthoredPage.at,
    )
    query = select(PagerMessage, AuthoredPage).where(
        AuthoredPage.document == "alerts",
        # Superseded versions count too. Naming both values lets the index reach `at`.
        col(AuthoredPage.current).in_((True, False)),
        col(AuthoredPage.status).in_(("open", "resolved")),
        AuthoredPage.at >= since,
        PagerMessage.alert == AuthoredPage.id,
        PagerMessage.kind == "alert",
        PagerMessage.attempts > 0,
        PagerMessage.state != "withdrawn",
        PagerMessage.about == escalation.id,
        escalation.event < AuthoredPage.event,
        ~is_told,
    )
    found = session.exec(query.order_by(PagerMessage.id))
    return list({(m.alert, m.recipient): m for m, alert in found if writing_of(alert).corrects}.values())


def _close(transaction: Transaction, paging: PagingSettings, message: PagerMessage, alert: AuthoredPage) -> None:
    if alert.status != WITHDRAWN:
        message.acknowledged_by = alert.writer
        move(transaction, message, "acknowledged")
        return
    move(transaction, message, "withdrawn")
    told = select(PagerMessage.id).filter_by(alert=alert.id, kind="withdrawal", recipient=message.recipient)
    # An attempt that seemed to fail may have arrived.
    if message.attempts and not transaction.session.exec(told).first():
        enqueue(transaction, paging, follow_up(message, kind="withdrawal"))
