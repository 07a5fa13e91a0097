"""The audit trail."""

from sqlalchemy import BigInteger, text
from sqlmodel import Field

from gateway.store.tables.base import Stored, partial_index


class Event(Stored, table=True):
    """One recorded write, read or refusal. Only the sealer's two columns are ever updated."""

    __tablename__ = "events"
    __table_args__ = (
        partial_index("events_unsealed", "id", where=text("position IS NULL")),
        partial_index("events_sealed", "position", where=text("position IS NOT NULL"), unique=True),
    )

    id: str = Field(primary_key=True)
    at: str
    actor: str
    role: str
    action: str
    record: str
    document: str
    page: str
    version: int
    priority: str
    cause: str = Field(index=True)
    covers: bytes
    signature: bytes
    position: int | None = Field(sa_type=BigInteger)
    chain: bytes | None


class ChainHead(Stored, table=True):
    """A single row, whose lock admits one sealer at a time."""

    __tablename__ = "chain_head"

    key_id: str = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger)
    chain: bytes


class Document(Stored, table=True):
    """The version counter of one folder of one record."""

    __tablename__ = "documents"

    record: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    version: int
