import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import inspect, select, text
from sqlmodel import SQLModel

from fhir_mapping.errors import ChartgateError
from gateway.agents.last_resort import raise_if_unattended
from gateway.home import Home
from gateway.operations.backup import back_up
from gateway.operations.restoring import move_to_postgresql, restore
from gateway.review.approving import Approval, approve
from gateway.settings.exchange import SourceSettings
from gateway.store.audit import Audit
from gateway.store.credentials.tokens import issue_token
from gateway.store.store import Store
from gateway.store.tables import Filing
from gateway.sync.client_keys import create_key, jwks
from gateway.sync.push.outbox import file_what_is_due
from tests.ehrs import only
from tests.samples import CLINICIAN, OPERATOR, load, notes, oru, patient, potassium, receive, rows, run_agents, values


def fill(store):
    load(store, patient(), potassium(value="4.10"))
    receive(store, oru(store.clock()))
    raise_if_unattended(store)
    issue_token(store, OPERATOR, "engine", "feed", timedelta(days=1))
    create_key(store.home, "ES384", store.clock())


def everything(store):
    with store.database.snapshot() as session:
        tables = SQLModel.metadata.tables
        assert set(inspect(session.connection()).get_table_names()) == {*tables, "alembic_version"}
        return {name: set(map(tuple, session.connection().execute(select(table)))) for name, table in tables.items()}


def assert_holds(store, before):
    after = everything(store)
    assert [name for name in before if not before[name] <= after[name]] == ["chain_head"]
    assert list(Audit(store).problems()) == []


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "backup"


@pytest.fixture
def new_home(tmp_path):
    return Home(tmp_path / "new")


@pytest.fixture
def backed_up(home, folder):
    with Store(home) as store:
        fill(store)
        back_up(store, OPERATOR, folder)


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_every_row_and_key_comes_back_on_either_database(
    store, target, folder, new_home, monkeypatch, postgresql_server
):
    fill(store)
    back_up(store, OPERATOR, folder)
    monkeypatch.delenv("CHARTGATE_DATABASE_URL", raising=False)
    if target == "postgresql":
        monkeypatch.setenv("CHARTGATE_DATABASE_URL", postgresql_server.new_database())
    restore(new_home, OPERATOR, folder)
    with Store(new_home) as restored:
        assert_holds(restored, everything(store))
    assert jwks(new_home) == jwks(store.home)
    for path in (folder, *folder.rglob("*"), *new_home.path.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_backup_made_under_load_is_one_instant(store, clock, folder, new_home, monkeypatch):
    acknowledged, has_begun, stop = [], Event(), Event()

    def feed():
        while not stop.is_set():
            acknowledged.extend(receive(store, oru(clock.now, "4.0", order=f"F{len(acknowledged)}")))
            store.seal()
            has_begun.set()

    with ThreadPoolExecutor() as pool:
        feeding = pool.submit(feed)
        try:
            assert has_begun.wait(30)
            before = len(acknowledged)
            back_up(store, OPERATOR, folder)
        finally:
            stop.set()
    feeding.result()
    monkeypatch.delenv("CHARTGATE_DATABASE_URL", raising=False)
    restore(new_home, OPERATOR, folder)
    with Store(new_home) as restored:
        assert before <= len(values(restored, "1001")) <= len(acknowledged)
        assert list(Audit(restored).problems()) == []


@only("plain")
@pytest.mark.parametrize("was_approved", [True, False])
def test_a_note_filed_after_the_backup_is_not_filed_again(site, clock, sandbox, folder, new_home, was_approved):
    site.pull()
    receive(site.store, oru(clock.now))
    run_agents(site.store, sandbox)
    note = notes(site.store)[0].page.id
    steps = [
        lambda: approve(site.store, CLINICIAN, "drafts", note, Approval()),
        lambda: back_up(site.store, OPERATOR, folder),
    ]
    for step in steps if was_approved else reversed(steps):
        step()
    file_what_is_due(site.store)
    restore(new_home, OPERATOR, folder)
    with Store(new_home, clock) as restored:
        restored.settings.sources["ehr"] = SourceSettings(url=site.ehr.url, client_id="gateway")
        if was_approved:
            assert [filing.state for filing in rows(restored, Filing)] == ["unknown"]
        else:
            approve(restored, CLINICIAN, "drafts", note, Approval())
        file_what_is_due(restored)
        assert [filing.state for filing in rows(restored, Filing)] == ["filed"]
    assert len(site.ehr.resources("DocumentReference")) == 1


@pytest.mark.parametrize("name", ["store.db", "audit.key", "checkpoints.log", "backup.json"])
def test_a_damaged_backup_is_refused_before_anything_is_written(backed_up, folder, new_home, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-2])
    with pytest.raises(ChartgateError, match=name):
        restore(new_home, OPERATOR, folder)
    assert not new_home.path.exists()


def test_nothing_is_ever_overwritten(backed_up, home, folder, new_home, postgresql_url, monkeypatch):
    with pytest.raises(ChartgateError, match="restore into a new home"):
        restore(home, OPERATOR, folder)
    with Store(home) as store, pytest.raises(ChartgateError, match="exists already"):
        back_up(store, OPERATOR, folder)
    monkeypatch.setenv("CHARTGATE_DATABASE_URL", postgresql_url)
    with Store(Home(home.path.parent / "another")), pytest.raises(ChartgateError, match="holds a store already"):
        restore(new_home, OPERATOR, folder)
    assert list(new_home.path.iterdir()) == []


def test_a_database_with_an_older_store_is_refused_before_any_migration(
    backed_up, folder, new_home, postgresql_url, monkeypatch
):
    monkeypatch.setenv("CHARTGATE_DATABASE_URL", postgresql_url)
    with Store(Home(folder.parent / "in use")) as live:
        live.write(lambda transaction: transaction.execute(text("UPDATE alembic_version SET version_num = '0001'")))
    with pytest.raises(ChartgateError, match="holds a store already"):
        restore(new_home, OPERATOR, folder)


def test_a_move_to_postgresql_keeps_every_row_and_waits_for_the_store_to_be_closed(home, postgresql_url, monkeypatch):
    with Store(home) as store:
        fill(store)
        store.seal()
        before = everything(store)
        monkeypatch.setenv("CHARTGATE_DATABASE_URL", postgresql_url)
        with pytest.raises(ChartgateError, match="in use"):
            move_to_postgresql(home, OPERATOR)
    with pytest.raises(ChartgateError, match="move-to-postgresql"):
        Store(home)
    move_to_postgresql(home, OPERATOR)
    with Store(home) as moved:
        assert_holds(moved, before)
        receive(moved, oru(moved.clock(), "4.4", order="F2"))
        assert values(moved, "1001") == ["4.10", "4.4", "6.8"]
    monkeypatch.delenv("CHARTGATE_DATABASE_URL")
    with pytest.raises(ChartgateError, match="not in this database"):
        Store(home)


def test_the_commands(chartgate, home, folder, new_home, monkeypatch):
    home.settings_file.write_text('time_zone = "America/Chicago"')
    for command in (("backup", folder), ("audit", "verify")):
        assert "there is no store" in chartgate(*command, status=1).stderr
    assert list(home.path.iterdir()) == [home.settings_file]
    with Store(home):
        assert f"{folder}: there is no such folder" in chartgate("backup", folder / "today", status=1).stderr
        chartgate("backup", folder)
    monkeypatch.setenv("CHARTGATE_HOME", str(new_home.path))
    assert "verifies" in chartgate("restore", folder).stdout
    assert "Chicago" in new_home.settings_file.read_text()
