"""The hours that a site sets aside for visits that agents book."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from skills.tables import Table

Weekday = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


class Clinic(Struct, frozen=True, forbid_unknown_fields=True):
    days: frozenset[Weekday]
    opens: time
    closes: time
    minutes: Annotated[int, Meta(ge=5, le=480)] = 20
    notice_hours: float = 12
    """The patient has to be told, and to get there."""
    about: frozenset[str] = frozenset()
    """What it sees patients for. With nothing named, anything."""

    def slots(self, now: datetime, until: datetime) -> Iterator[datetime]:
        """In the time zone of `now`."""
        length, earliest = timedelta(minutes=self.minutes), now + timedelta(hours=self.notice_hours)
        for day in (now.date() + timedelta(days=ahead) for ahead in range((until - now).days + 2)):
            opens, closes = (datetime.combine(day, hour, now.tzinfo) for hour in (self.opens, self.closes))
            count = (closes - opens) // length if get_args(Weekday)[day.weekday()] in self.days else 0
            yield from (start for n in range(count) if earliest <= (start := opens + n * length) <= until)


CLINICS = Table("clinics", dict[str, Clinic])


def slot_key(clinic: str, start: datetime) -> str:
    """The key of a booking's page. No two charts can have one open at once."""
    return f"{clinic} {start:%Y-%m-%d %H:%M}"
