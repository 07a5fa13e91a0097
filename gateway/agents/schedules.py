"""Enrolment, and the runs that fall due for enrolled patients. Each starts once, however many gateways look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec import json
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import stamp
from gateway.access.policy import GATEWAY, Principal
from gateway.access.roles import SCHEDULES, Role
from gateway.agents.services.chart import demographics_of
from gateway.store.charts import ChartReader
from gateway.store.pages import chart_of, find_open, writing_of
from gateway.store.store import Store
from gateway.store.tables import Record
from gateway.store.tables.agents import Enrolment
from gateway.store.transaction import Transaction
from skills.entries import Monitoring

ENROLMENTS = "enrolments"
SCHEDULED = "schedule"
"""The action of the event that starts a scheduled run."""

_AT_ONCE = 100
# Soon enough to find a role that the site has added since.
_LONGEST_SLEEP = timedelta(days=1)


@dataclass(frozen=True)
class Enrolled:
    patient: str
    name: str
    since: str
    by: str
    every_hours: dict[str, float]
    """For each role that has a schedule."""


def enrol(store: Store, principal: Principal, chart: str) -> bool:
    """Whether the patient was not enrolled already."""

    def work(transaction: Transaction) -> bool:
        transaction.write(principal, "administer", ENROLMENTS, record=chart, chart=chart, page="started")
        if demographics_of(store, ChartReader(transaction.session, GATEWAY, chart)).is_deceased:
            raise ChartgateError(chart, "the patient has died")
        if is_new := not _of_chart(transaction.session, chart):
            transaction.session.add(Enrolment(record=chart, enrolled_at=transaction.now, enrolled_by=principal.name))
        return is_new

    return store.write(work)


def stop_monitoring(store: Store, principal: Principal, chart: str) -> None:
    def work(transaction: Transaction) -> None:
        transaction.write(principal, "administer", ENROLMENTS, record=chart, chart=chart, page="stopped")
        if not (enrolments := _of_chart(transaction.session, chart)):
            raise ChartgateError(chart, "the patient is not enrolled")
        for enrolment in enrolments:
            transaction.session.delete(enrolment)

    store.write(work)


def list_enrolments(store: Store, principal: Principal, chart: str = "") -> list[Enrolled]:
    query = select(Enrolment, Record).where(Enrolment.record == Record.id).order_by(Record.name)
    with store.read(principal, ENROLMENTS, chart) as session:
        return [
            Enrolled(r.chart, r.name, e.enrolled_at, e.enrolled_by, _intervals(session, store.roles, r.chart))
            for e, r in session.exec(query.where(Record.chart == chart) if chart else query).all()
        ]


def start_due_runs(store: Store) -> None:
    """After a time with no gateway, each schedule runs once, and not once for each time that it missed."""
    due = select(Enrolment).where(Enrolment.due_at <= stamp(store.clock())).limit(_AT_ONCE)

    def work(transaction: Transaction) -> None:
        for enrolment in transaction.session.exec(due).all():
            _start(transaction, enrolment)

    while _any(store, due):
        store.write(work)


def look_again(transaction: Transaction, chart: str) -> None:
    """A schedule has changed, so the next run may be due sooner."""
    for enrolment in _of_chart(transaction.session, chart):
        enrolment.due_at = ""


def _any(store: Store, query: SelectOfScalar[Enrolment]) -> bool:
    with store.database.snapshot() as session:
        return session.exec(query.limit(1)).first() is not None


def _start(transaction: Transaction, enrolment: Enrolment) -> None:
    session, now = transaction.session, transaction.moment
    ran_at, next_times = json.decode(enrolment.ran_at, type=dict[str, datetime]), [now + _LONGEST_SLEEP]
    chart = chart_of(session, enrolment.record)
    # Charts that were both enrolled before a merge keep both enrolments, in case it is undone.
    is_spare = enrolment.record != min(each.record for each in _of_chart(session, chart))
    for role, hours in () if is_spare else _intervals(session, transaction.roles, chart).items():
        if role not in ran_at or ran_at[role] + timedelta(hours=hours) <= now:
            ran_at[role] = now
            cause = transaction.note(GATEWAY, SCHEDULED, enrolment.record, ENROLMENTS, role)
            transaction.start_run(role, enrolment.record, ENROLMENTS, "routine", cause, "general")
        next_times.append(ran_at[role] + timedelta(hours=hours))
    enrolment.ran_at, enrolment.due_at = json.encode(ran_at).decode(), stamp(min(next_times))


def _intervals(session: Session, roles: Mapping[str, Role], chart: str) -> dict[str, float]:
    """A page can make a schedule more frequent, down to hourly, and never less."""
    intervals = {}
    for name, schedule in ((name, role.schedule) for name, role in roles.items() if role.schedule):
        page = find_open(session, chart, SCHEDULES, name)
        asked = entry.every_hours if page and isinstance(entry := writing_of(page).entry, Monitoring) else None
        intervals[name] = max(min(schedule.every_hours, asked or schedule.every_hours), 1)
    return intervals


def _of_chart(session: Session, chart: str) -> Sequence[Enrolment]:
    records = select(Record.id).where(Record.chart == chart)
    return session.exec(select(Enrolment).where(col(Enrolment.record).in_(records))).all()
