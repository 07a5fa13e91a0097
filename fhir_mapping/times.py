"""FHIR dates and times of any precision, as instants that can be compared."""

from datetime import UTC, datetime
from functools import lru_cache


def instant(text: str) -> datetime | None:
    """The first moment of a FHIR year, month, day or time; UTC where no offset is given."""
    padded = text + "-01" * {4: 2, 7: 1}.get(len(text), 0)
    try:
        moment = datetime.fromisoformat(padded)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None


def stamp(moment: datetime) -> str:
    """Text of one width and one zone, so that its order is the order of time."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


@lru_cache(maxsize=4096)
def sortable(text: str) -> str:
    moment = instant(text)
    return stamp(moment) if moment else ""


def dates_conflict(one: str, other: str) -> bool:
    """An unknown date conflicts with none, 1947 agrees with 1947-03-02, and a day with any time on it."""
    return not (one.startswith(other) or other.startswith(one))


def years_between(birth: datetime, moment: datetime) -> int:
    return moment.year - birth.year - ((moment.month, moment.day) < (birth.month, birth.day))
