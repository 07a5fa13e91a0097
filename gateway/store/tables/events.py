"""The audit trail."""

from sqlalchemy import BigInteger, Index, text
from sqlmodel import Field, SQLModel


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where), unique=unique)


class Event(SQLModel, table=True):
    """One recorded write, read or refusal. Only the sealer's two columns are ever updated."""

    __tablename__ = "events"
    __table_args__ = (
        _partial_index("events_unsealed", "id", where="position IS NULL"),
        _partial_index("events_sealed", "position", where="position IS NOT NULL", unique=True),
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


class ChainHead(SQLModel, table=True):
    """A single row, whose lock admits one sealer at a time."""

    __tablename__ = "chain_head"

    key_id: str = Field(primary_key=True)
    position: int = Field(sa_type=BigInteger)
    chain: bytes


class Document(SQLModel, table=True):
    """The version counter of one folder of one record."""

    __tablename__ = "documents"

    record: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    version: int
