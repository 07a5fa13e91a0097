"""Copies a whole store, as of one instant, from either kind of database to either. Every table goes, row for row."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import insert, select
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session, SQLModel

from fhir_mapping.errors import ChartgateError
from gateway.store.database import Database, execute_many, unavailable
from gateway.store.migrations import lock_format, migrate, stored_format

_ROWS_AT_ONCE = 200


def copy_to_file(source: Database, file: Path) -> None:
    if source.is_shared:
        with closing(Database(file, None)) as target:
            copy_store(source, target)
        file.with_suffix(".lock").unlink()
        return
    file.touch(mode=0o600)
    with source.engine.connect() as connection:
        # SQLite copies itself, but only outside a transaction.
        connection.exec_driver_sql("COMMIT")
        connection.exec_driver_sql("VACUUM INTO ?", (str(file),))


def copy_store(source: Database, target: Database) -> None:
    """In one transaction, so that a copy that fails leaves the target as it was."""
    try:
        with source.snapshot() as reading, target.writing("READ COMMITTED") as writing:
            lock_format(writing.connection())
            # Before migrating, which would lock the tables of a store that is in use.
            if stored_format(writing.connection()):
                raise ChartgateError("database_url", "this database holds a store already", "name an empty one")
            migrate(writing.connection())
            _copy_rows(reading, writing)
    except DBAPIError as error:
        raise unavailable(error) from None


def _copy_rows(reading: Session, writing: Session) -> None:
    for table in SQLModel.metadata.sorted_tables:
        statement = insert(table)
        rows = reading.connection().execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE)).mappings()
        for some in rows.partitions():
            execute_many(writing.connection(), statement, list(map(dict, some)))
