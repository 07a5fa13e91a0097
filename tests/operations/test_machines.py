"""Homes that share a database and nothing else."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import psycopg
import pytest
from pydantic import SecretStr
from sqlalchemy import text

from fhir_mapping.errors import ChartgateError
from gateway.agents.last_resort import raise_if_unattended
from gateway.demo.practice_ehr import running_ehr
from gateway.operations.technical_alerts import troubles
from gateway.review.paging.watching import switch_off, take_notice
from gateway.serving import serving
from gateway.store.audit import Audit
from gateway.store.database import StoreUnavailable
from gateway.store.locks import Taken, exclusively
from gateway.store.processes import GATEWAY_JOB, Heartbeat
from gateway.store.store import Store
from gateway.store.tables import PagerMessage
from gateway.sync.client_keys import create_key
from gateway.sync.pull.following import Follower
from tests.samples import alerts, charts, load, oru, patient, pid, receive, rows

PAGING = {"public_url": "http://127.0.0.1", "recipients": {"ward": {"url": "http://127.0.0.1:1", "secret": "s" * 16}}}


def test_a_task_is_one_threads_at_a_time(store):
    with exclusively(store, "one"), exclusively(store, "another"), pytest.raises(Taken):
        exclusively(store, "one", wait=False).__enter__()
    with exclusively(store, "one", wait=False):
        pass


def test_a_lock_holds_across_machines_and_its_loss_is_noticed(machine, postgresql_url):
    here, there = machine(), machine()
    with exclusively(here, "pull") as confirm:
        with pytest.raises(Taken):
            exclusively(there, "pull", wait=False).__enter__()
        confirm()
        with psycopg.connect(postgresql_url) as administrator:
            holders = "pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()"
            administrator.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM {holders} WHERE locktype = 'advisory'")
        for _ in range(2):
            with pytest.raises(StoreUnavailable):
                confirm()
        with exclusively(there, "pull", wait=False):
            pass


def test_a_poll_is_made_once_however_many_gateways_follow(machine, clock):
    with running_ehr() as ehr, ThreadPoolExecutor() as pool:
        ehr.put(patient())
        followers = [Follower(machine(sources={"ehr": {"url": ehr.url, "patients": ["ada"]}}), "ehr") for _ in range(3)]
        for polls in (1, 2):
            clock.advance(minutes=6)
            list(pool.map(Follower.step, followers * 2))
            assert sum(path.endswith("Patient/ada") for _, path, _ in ehr.requests) == polls


def test_a_command_leaves_an_emergency_to_a_gateway_elsewhere_only_while_it_lives(machine, clock):
    here = machine()
    Heartbeat(machine(), GATEWAY_JOB).beat()
    receive(here, oru(clock.now))
    raise_if_unattended(here)
    assert alerts(here) == []
    clock.advance(seconds=16)
    raise_if_unattended(here)
    assert len(alerts(here)) == 1


def test_a_gateway_without_the_paging_settings_cancels_nobodys_pages(machine, clock):
    paging, other = machine(paging=PAGING), machine()
    receive(paging, oru(clock.now))
    raise_if_unattended(other)
    take_notice(paging)
    with closing(Heartbeat(paging, GATEWAY_JOB)) as heartbeat:
        heartbeat.beat()
        switch_off(other)
        assert [message.state for message in rows(other, PagerMessage)] == ["waiting"]
    switch_off(other)
    assert [message.state for message in rows(other, PagerMessage)] == ["cancelled"]


def test_settings_keys_and_clocks_that_differ_are_reported(machine, clock):
    one, other, worker = machine(paging=PAGING), machine(paging=PAGING), machine()
    beats = [Heartbeat(one, GATEWAY_JOB), Heartbeat(other, GATEWAY_JOB), Heartbeat(worker, "general")]
    for heartbeat in beats:
        heartbeat.beat()
    assert troubles(one) == []
    create_key(other.home, "ES384", clock.now)
    clock.advance(seconds=5)
    beats[1].beat()
    clock.advance(seconds=-5)
    Heartbeat(machine(time_zone="Pacific/Chatham"), "emergency").beat()
    found = [(trouble.kind, trouble.subject) for trouble in troubles(one)]
    assert (found[0][0], found[1:]) == ("clock", [("settings", "keys"), ("settings", "time_zone")])


def test_each_gateway_checkpoints_what_the_others_seal(machine):
    here, there = machine(), machine()
    load(there, patient())
    there.seal()
    here.seal_and_witness()
    here.seal_and_witness()
    assert here.home.checkpoint_file.read_text() == there.home.checkpoint_file.read_text()
    assert list(Audit(here).problems()) == []


def test_a_machine_needs_the_stores_own_key(machine):
    machine()
    with pytest.raises(ChartgateError, match="audit_key: this is another store's key"):
        machine(audit_key="00" * 32)
    with pytest.raises(ChartgateError, match="copy it from a machine that has it"):
        machine(audit_key=None)


def test_a_server_that_would_commit_lazily_is_made_to_wait_for_its_disk(machine, postgresql_url):
    with psycopg.connect(postgresql_url) as administrator:
        administrator.execute(f"ALTER DATABASE {administrator.info.dbname} SET synchronous_commit = off")
    assert machine().write(lambda transaction: transaction.execute(text("SHOW synchronous_commit")).scalar()) == "on"


def test_a_standby_is_an_unavailable_store_and_not_a_bad_message(machine, postgresql_url, clock):
    store = machine()
    with psycopg.connect(postgresql_url) as administrator:
        administrator.execute(f"ALTER DATABASE {administrator.info.dbname} SET default_transaction_read_only = on")
    store.database.close()
    with pytest.raises(StoreUnavailable, match="read-only"):
        receive(store, oru(clock.now))


def test_a_gateway_will_not_serve_a_new_store_that_another_machine_put_in_place_of_its_own(machine, postgresql_server):
    gateway, emptied = machine(), postgresql_server.new_database()
    for store in (gateway, machine(database_url=emptied)):
        load(store, patient())
        store.seal()
    settings = gateway.settings.model_copy(update={"database_url": SecretStr(emptied)})
    with Store(gateway.home, settings=settings) as store, pytest.raises(ChartgateError, match="not in this database"):
        serving(store, 0, 0, with_workers=False).__enter__()
    gateway.check_origin()


def test_an_identifier_too_long_to_index_stops_no_feed(store, clock):
    number = Random(1).randbytes(3000).hex()
    receipts = receive(store, *(oru(clock.now, order=order, patient_segment=pid(number)) for order in ("F1", "F2")))
    assert ([receipt.state for receipt in receipts], len(charts(store))) == (["charted", "charted"], 1)


def test_an_empty_key_file_is_no_key(home):
    home.audit_key_file.touch()
    with pytest.raises(ChartgateError, match="audit key cannot be read"):
        Store(home)
