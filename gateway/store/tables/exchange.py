"""Traffic with other systems."""

from sqlalchemy import Index
from sqlmodel import Field

from gateway.store.tables.base import Stored


class Message(Stored, table=True):
    """An HL7 v2 message, byte for byte."""

    __tablename__ = "messages"
    __table_args__ = (Index("messages_by_state", "state", "id"),)

    id: str = Field(primary_key=True)
    received_at: str
    sender: str
    type: str
    control_id: str
    state: str
    problem: str
    event: str = Field(index=True)
    digest: bytes = Field(unique=True)
    content: bytes


class Filing(Stored, table=True):
    """The outbox: one approved version of a page on its way to one EHR."""

    __tablename__ = "filings"
    __table_args__ = (Index("filings_due", "state", "due_at"),)

    page: str = Field(primary_key=True)
    document: str
    version: int
    approved_by: str
    approved_at: str
    basis: str
    target: str
    patient: str = Field(index=True)
    encounter: str
    state: str = "waiting"
    attempts: int = 0
    due_at: str = ""
    reference: str = ""
    etag: str = ""
    problem: str = ""


class Token(Stored, table=True):
    __tablename__ = "tokens"

    digest: bytes = Field(primary_key=True)
    name: str
    role: str
    record: str
    """A patient's token is for whichever chart this record is in. Empty for any other."""
    expires_at: str
    is_read_only: bool = False


class PullMark(Stored, table=True):
    """How far the pulls from a source have got."""

    __tablename__ = "pull_marks"

    source: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    value: str


class PullRequest(Stored, table=True):
    __tablename__ = "pull_requests"

    source: str = Field(primary_key=True)
    record: str = Field(primary_key=True)
    id: str
