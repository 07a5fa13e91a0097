"""The calendar connector, on the worker's side. Other patients' bookings show only as times that are not offered."""

from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import batched, islice

from sqlmodel import Session, col, select

from gateway.agents.services.service import Service
from gateway.store.tables import AuthoredPage, Record
from gateway.store.tables.agents import OPEN_STATUS
from skills.clinics import CLINICS, slot_key

APPOINTMENTS = "appointments"

_OFFERED = 10
_FURTHEST = timedelta(days=366)


class StoredCalendar(Service):
    def free_slots(self, clinic: str, until: datetime) -> list[datetime]:
        now = self._store.local_now()
        if not (hours := self._store.tables[CLINICS].get(clinic)):
            return []
        with self._read(APPOINTMENTS, page="free slots") as chart:
            batches = batched(hours.slots(now, min(until.astimezone(now.tzinfo), now + _FURTHEST)), 200)
            free = (start for starts in batches for start in _free(chart.session, clinic, starts))
            return list(islice(free, _OFFERED))


def holders_of(session: Session, keys: Collection[str]) -> dict[str, str]:
    """The chart that has each of these slots, for those that are booked."""
    booked = select(AuthoredPage.key, Record.chart).where(
        AuthoredPage.document == APPOINTMENTS,
        col(AuthoredPage.key).in_(keys),
        col(AuthoredPage.current),
        AuthoredPage.status == OPEN_STATUS[APPOINTMENTS],
        AuthoredPage.record == Record.id,
    )
    return dict(session.exec(booked).all())


def _free(session: Session, clinic: str, starts: Collection[datetime]) -> list[datetime]:
    taken = holders_of(session, [slot_key(clinic, start) for start in starts])
    return [start for start in starts if slot_key(clinic, start) not in taken]
