"""What sources have sent."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel


class Version(SQLModel, table=True):
    """One version of a FHIR resource, as it was sent."""

    __tablename__ = "versions"
    __table_args__ = (Index("versions_by_section", "record", "current", "document", "section", "at"),)

    id: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    type: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    record: str
    as_of: str
    late: bool
    current: bool
    document: str
    section: str
    label: str
    at: str
    encounter: str
    event: str = Field(index=True)
    digest: bytes
    content: bytes


class Alias(SQLModel, table=True):
    """Another name by which references find a resource: a urn, or a search by identifier."""

    __tablename__ = "aliases"

    alias: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    type: str = Field(primary_key=True)
    id: str = Field(primary_key=True)
