import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, select, text
from sqlmodel import SQLModel

from fhir_mapping.errors import ChartgateError
from gateway.access.policy import GATEWAY
from gateway.store.audit import Audit
from gateway.store.database import Lookup
from gateway.store.migrations import migrate, run_migrations, stored_format
from gateway.store.pages import append_page
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Event, Version, table_of
from skills.contract import Writing
from tests.samples import charts, load, oru, patient, potassium, receive, rows, values


def test_the_migration_makes_the_schema_that_the_code_declares(store):
    with store.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []


def test_a_new_sqlite_store_is_what_the_migrations_would_have_made():
    def schema(make):
        engine = create_engine("sqlite://")
        with engine.begin() as connection:
            make(connection)
            assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
            indexes = set(connection.execute(text("SELECT tbl_name, sql FROM sqlite_master WHERE type = 'index'")))
            made = stored_format(connection), indexes
        engine.dispose()
        return made

    assert schema(migrate) == schema(run_migrations)


def test_a_store_of_a_newer_format_is_refused(store):
    store.write(lambda transaction: transaction.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    with pytest.raises(ChartgateError, match="newer"):
        Store(store.home)


def test_a_lost_or_foreign_key_is_never_replaced_by_a_new_one(store):
    store.home.audit_key_file.write_text("ab" * 32)
    with pytest.raises(ChartgateError, match="another store's key"):
        Store(store.home)
    store.home.audit_key_file.unlink()
    with pytest.raises(ChartgateError, match="restore"):
        Store(store.home)


def test_the_home_and_all_in_it_are_private(store):
    load(store, patient())
    store.seal()
    for path in [store.home.path, *store.home.path.iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_change_adds_a_version_and_overwrites_nothing(store):
    load(store, patient(), potassium(value="4.10"))
    load(store, potassium(value="4.2"))
    versions = sorted(rows(store, Version, id="k1"), key=lambda version: version.number)
    assert [(b'"value":4.10,' in v.content, v.current) for v in versions] == [(True, False), (False, True)]
    assert sorted(event.version for event in rows(store, Event, document="labs", action="load")) == [1, 2]


def test_an_older_version_that_arrives_late_is_kept_but_not_current(store):
    load(store, patient(), potassium(value="4.2", meta={"lastUpdated": "2020-01-02T00:00:00-05:00"}))
    load(store, potassium(value="4.1", meta={"lastUpdated": "2020-01-02T01:00:00Z"}))
    assert values(store, "ada") == ["4.2"]
    assert len(rows(store, Version, id="k1")) == 2


def test_a_failed_transaction_leaves_nothing(store):
    def fail(transaction):
        append_page(transaction, GATEWAY, "", Writing("alerts", "Half done", ()), "")
        transaction.flush()
        raise RuntimeError

    with pytest.raises(RuntimeError):
        store.write(fail)
    assert rows(store, AuthoredPage) == rows(store, Event) == []


def test_concurrent_writers_and_sealers_lose_nothing(store, clock):
    def send(number):
        receive(store, oru(clock.now, "4.0", order=f"F{number // 2}", control_id=f"C{number // 2}"))
        store.seal()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, range(40)))
    assert len(charts(store)) == 1
    assert values(store, "1001") == ["4.0"] * 20
    assert sorted(event.version for event in rows(store, Event, document="labs")) == list(range(1, 21))
    store.seal()
    assert sorted(event.position for event in rows(store, Event)) == list(range(1, len(rows(store, Event)) + 1))
    assert list(Audit(store).problems()) == []


def test_a_look_up_takes_more_values_than_a_statement_may_have_parameters(store):
    load(store, patient())
    versions = table_of(Version).c
    lookup, ids = Lookup(select(versions.id), versions.id), ["ada", *map(str, range(260_000)), "ada"]
    assert store.write(lambda transaction: transaction.look_up(lookup, ids)) == [("ada",)]
