"""What several gateways share."""

from sqlalchemy import Index, text
from sqlmodel import Field, col

from gateway.store.tables.agents import Run
from gateway.store.tables.base import Stored, partial_index
from gateway.store.tables.exchange import Message

USED_A_MODEL, IS_EMERGENCY = text("tokens > 0"), text("queue = 'emergency'")

# These keep the metrics quick however old the store is.
Index("messages_by_sender", col(Message.sender), col(Message.received_at))
partial_index("runs_with_tokens", col(Run.role), col(Run.tokens), where=USED_A_MODEL)
partial_index("emergencies_by_finish", col(Run.finished_at), where=IS_EMERGENCY)


class Process(Stored, table=True):
    """A gateway or a worker, for as long as it keeps saying that it is there."""

    __tablename__ = "processes"

    id: str = Field(primary_key=True)
    job: str
    """`gateway`, or a worker's queue."""
    host: str
    pid: int
    home: str
    started_at: str
    seen_at: str
    is_paging: bool
    digests: bytes
    """As JSON, a keyed digest of each setting that it must share with the others."""


class TechnicalAlert(Stored, table=True):
    """Something for an engineer to mend. It says nothing of any patient, and pages no clinician."""

    __tablename__ = "technical_alerts"

    kind: str = Field(primary_key=True)
    subject: str = Field(primary_key=True)
    text: str
    since: str
    is_told: bool = False
