"""Who is who."""

from sqlmodel import Field

from gateway.store.tables.base import Stored


class Record(Stored, table=True):
    """One source's record of one patient. A chart is a set of these, named after the first."""

    __tablename__ = "records"

    id: str = Field(primary_key=True)
    source: str
    patient: str
    chart: str = Field(index=True)
    name: str
    birth_date: str


class Identifier(Stored, table=True):
    __tablename__ = "identifiers"

    value: str = Field(primary_key=True)
    system: str = Field(primary_key=True)
    record: str = Field(primary_key=True, index=True)
    kind: str


class Link(Stored, table=True):
    """A record joining a chart. The latest link is what `Record.chart` repeats."""

    __tablename__ = "links"

    record: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    chart: str
    reason: str
    event: str = Field(index=True)
