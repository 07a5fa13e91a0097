"""Brings a store to the format that this code reads."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text
from sqlmodel import SQLModel
lazy from alembic import command, config

from fhir_mapping.errors import ChartgateError
from gateway.store import tables as tables  # Importing them fills the metadata.

FORMAT = "0004"


def stored_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def check_format(connection: Connection) -> None:
    if (found := stored_format(connection) or "") > FORMAT:
        raise ChartgateError("the database", f"its format {found} is newer than {FORMAT}", "upgrade Chartgate")


def lock_format(connection: Connection) -> None:
    """Until the transaction ends, nobody else makes or migrates the tables."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('chartgate migration'))"))


def migrate(connection: Connection) -> None:
    """Alembic takes longer to import than most commands take to run, so a new SQLite store does without it."""
    if connection.dialect.name == "sqlite" and not stored_format(connection):
        SQLModel.metadata.create_all(connection, checkfirst=False)
        connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
        connection.execute(text("INSERT INTO alembic_version VALUES (:format)"), {"format": FORMAT})
    else:
        run_migrations(connection)


def run_migrations(connection: Connection) -> None:
    lock_format(connection)
    check_format(connection)
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(settings, FORMAT)
