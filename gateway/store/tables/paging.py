"""The outbox of pages to people. In the code they are pager messages, since a page is part of a chart."""

from sqlalchemy import Index
from sqlmodel import Field

from gateway.store.tables.base import Stored


class PagerMessage(Stored, table=True):
    """One thing to be told to one recipient."""

    __tablename__ = "pager_messages"
    __table_args__ = (
        Index("pager_messages_due", "state", "due_at"),
        Index("pager_messages_by_recipient", "recipient", "first_due_at"),
    )

    id: str = Field(primary_key=True)
    kind: str
    """`alert`, `code`, `withdrawal`, `correction`, or the `summary` that stands for several in a storm."""
    recipient: str
    priority: str
    about: str = Field(default="", index=True)
    """The id of the escalation, the code, or the alert of no chart that called for it."""
    alert: str = Field(default="", index=True)
    record: str = ""
    fallback_reason: str = ""
    summary: str = Field(default="", index=True)
    """The summary that it was collapsed into."""
    state: str = ""
    attempts: int = 0
    first_due_at: str = ""
    due_at: str = ""
    """When to try next; or, once it is sent, when to stop waiting for an acknowledgement."""
    acknowledged_by: str = ""
    problem: str = ""


class PagingMark(Stored, table=True):
    """One row while paging is on. What was written before `since` has been dealt with, or came before paging did."""

    __tablename__ = "paging_mark"

    id: int = Field(default=1, primary_key=True)
    since: str
