import pytest

from gateway.store.store import Store
from tests.samples import load, patient


@pytest.fixture(autouse=True)
def site_in_new_york(no_real_home, monkeypatch):
    monkeypatch.setenv("CHARTGATE_TIME_ZONE", "America/New_York")


@pytest.fixture
def ward(migrated_home, clock):
    """A SQLite store with two patients, for the tests that no database could sway."""
    with Store(migrated_home, clock) as store:
        load(store, patient(), patient("bea", "1002", family="Reed"))
        yield store
