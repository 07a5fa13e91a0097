"""What agents do and write."""

from typing import Literal

import msgspec
from sqlalchemy import Index
from sqlmodel import Field

from gateway.store.tables.base import Stored

# In these documents a page is open, and unique for its key, until a clinician closes it. Others are logs.
OPEN_STATUS = {
    **dict.fromkeys(("alerts", "triage", "population"), "open"),
    **dict.fromkeys(("drafts", "proposals"), "draft"),
    **dict.fromkeys(("plans", "risks", "schedules"), "current"),
    "exemptions": "active",
    "appointments": "booked",
}


class AuthoredPage(Stored, table=True):
    """One version of a page that an agent or a person wrote. A change of status is a new version too."""

    __tablename__ = "pages"
    __table_args__ = (
        Index("pages_by_record", "record", "current", "document"),
        Index("pages_by_status", "document", "current", "status", "at"),
        Index("pages_by_key", "document", "key"),
    )

    id: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    record: str
    document: str
    key: str
    status: str
    priority: str
    current: bool
    at: str
    writer: str
    event: str = Field(index=True)
    digest: bytes
    content: bytes


class Step(msgspec.Struct, frozen=True):
    """One line of a run's trace."""

    action: Literal["skill", "read", "model", "answer", "write"]
    subject: str
    outcome: str
    milliseconds: int = 0
    tokens: int = 0


class Run(Stored, table=True):
    """One agent's turn on one chart. Celery only delivers its id."""

    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_urgency", "state", "queue", "rank", "id"),
        Index("runs_by_record", "record", "role", "state"),
    )

    id: str = Field(primary_key=True)
    role: str
    record: str
    cause: str
    queue: str
    rank: int
    created_at: str
    gathers: str | None = Field(default=None, unique=True)
    """Until a routine run starts, later events of the same kind for its chart join it instead of making another."""
    state: str = "waiting"
    lease: int = 0
    failures: int = 0
    due_at: str = ""
    """When a waiting run may be delivered, or when a delivery or a lease is taken to be lost."""
    problem: str = ""
    document: str = ""
    """The one whose event woke it."""
    depth: int = 0
    """How many runs, each waking the next, led to this one."""
    started_at: str = ""
    finished_at: str = ""
    tokens: int = 0
    trace: bytes = b"[]"
    """Its steps, as JSON. They can quote the chart."""

    @property
    def steps(self) -> list[Step]:
        return msgspec.json.decode(self.trace, type=list[Step])

    def record_trace(self, steps: list[Step], now: str) -> None:
        """The trace is the last attempt's. The cost is that of them all."""
        self.trace, self.finished_at = msgspec.json.encode(steps), now
        self.tokens += sum(step.tokens for step in steps)


class Enrolment(Stored, table=True):
    """A patient for whom the roles' schedules run."""

    __tablename__ = "enrolments"

    record: str = Field(primary_key=True)
    enrolled_at: str
    enrolled_by: str
    due_at: str = Field(default="", index=True)
    """When to look next at whether a schedule is due."""
    ran_at: str = "{}"
    """As JSON, when each role's schedule last fell due."""
