import gc
import os

import pytest
from hypothesis import settings
from sqlalchemy import Engine, event
from sqlalchemy.engine.default import DefaultDialect

pytest_plugins = [
    "tests.services.availability",
    "tests.services.brokers",
    "tests.services.hapi",
    "tests.services.postgresql",
    "tests.services.model",
    "tests.fixtures",
    "tests.ehrs",
]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_home(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("CHARTGATE_") and name != "CHARTGATE_CORPUS"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CHARTGATE_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session", autouse=True)
def statements_compiled_once():
    """Each test has a new engine, for which SQLAlchemy would compile every statement again: an eighth of the time."""
    compiled = {}
    event.listen(Engine, "engine_connect", lambda connection: connection.execution_options(compiled_cache=compiled))
    DefaultDialect.__eq__ = lambda one, other: type(one) is type(other)
    DefaultDialect.__hash__ = lambda dialect: hash(type(dialect))


def pytest_collection_finish():
    """Searching all that has been imported for garbage, again and again, would take a seventh of the time."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of one slow service go to one process, which then starts it once."""
    for item in items:
        if "hapi_url" in item.fixturenames or item.name.endswith("[HAPI]"):
            item.add_marker(pytest.mark.xdist_group("hapi"))
        elif "errors_by_hapi" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("validator"))
        elif "real_model" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("model"))
