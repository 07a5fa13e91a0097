"""What the tables' declarations share. Every command imports them, so they do as little as they can until used."""

from typing import Any

from sqlalchemy import Index, TextClause
from sqlmodel import SQLModel


class Stored(SQLModel):
    model_config = SQLModel.model_config | {"defer_build": True}


def partial_index(name: str, *columns: Any, where: TextClause, unique: bool = False) -> Index:
    """Its migration must say `postgresql_where` too. Saying it here would import that dialect for every command."""
    return Index(name, *columns, sqlite_where=where, unique=unique)
