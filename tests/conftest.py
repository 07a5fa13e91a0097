import os

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.services.availability",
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
