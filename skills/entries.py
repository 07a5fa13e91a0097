"""What a page tells other agents, beside what its lines tell people."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from connectors.contracts import Citation


class _Entry(Struct, frozen=True, tag=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Figure(Struct, frozen=True):
    metric: str
    mean: float
    cites: tuple[Citation, ...]


class DayFigures(_Entry, frozen=True):
    day: date
    figures: tuple[Figure, ...]


class Monitoring(_Entry, frozen=True):
    """In the care plan it is a request. In `schedules` it quickens the schedule of the role that is the page's key."""

    every_hours: float


class VisitRequest(_Entry, frozen=True):
    about: str
    by: date
    is_answered: bool = False
    slot: str = ""
    """The key of its booking, if it has one."""


class Booking(_Entry, frozen=True):
    about: str
    start: datetime


class TriageCase(_Entry, frozen=True):
    level: int
    """From 1, which is immediate, to 5."""
    is_provisional: bool
    suits: str
    """The specialty that the complaint points to, if any."""
    state: Literal["waiting", "referred", "accepted"] = "waiting"
    by: str = ""


class MissedDoses(_Entry, frozen=True):
    order: str
    reasons: tuple[str, ...]


class Risk(_Entry, frozen=True):
    topic: str
    signs: tuple[str, ...]


class NewOrder(_Entry, frozen=True):
    order: str


class TreatmentChange(_Entry, frozen=True):
    """Wherever it is written, it has no effect until it is in a proposal that a clinician has approved."""

    statement: str
    orders: tuple[str, ...]
    held: tuple[str, ...] = ()
    """Those of the orders that are not to be taken."""
    monitor_every_hours: float | None = None


Entry = DayFigures | Monitoring | VisitRequest | Booking | TriageCase | MissedDoses | Risk | NewOrder | TreatmentChange
