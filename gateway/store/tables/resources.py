"""What sources have sent."""

from sqlalchemy import Index
from sqlmodel import Field

from gateway.store.tables.base import Stored


class Version(Stored, table=True):
    """One version of a FHIR resource, as it was sent."""

    __tablename__ = "versions"
    # The last two columns let manifests and encounter pages be worked out from the index alone.
    __table_args__ = (
        Index("versions_by_section", "record", "current", "document", "section", "at", "label", "encounter"),
    )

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
    likeness: bytes
    """Shared with another source's version of which this is a copy."""
    content: bytes


class Alias(Stored, table=True):
    """Another name by which references find a resource: a urn, or a search by identifier."""

    __tablename__ = "aliases"

    alias: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    type: str = Field(primary_key=True)
    id: str = Field(primary_key=True)


class Description(Stored, table=True):
    """A model's few words on one version of a note. Empty if what it wrote was rejected."""

    __tablename__ = "descriptions"

    id: str = Field(primary_key=True)
    source: str = Field(primary_key=True)
    type: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    text: str
