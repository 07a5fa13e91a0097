from functools import partial

import pytest

from gateway.agents.runs import work_off
from gateway.demo.playing import SETTINGS
from gateway.store.store import Store
from tests.workflows.staging import admit


@pytest.fixture
def ward(migrated_home, clock):
    migrated_home.settings_file.write_text(f'time_zone = "UTC"\n{SETTINGS}')
    with Store(migrated_home, clock) as store:
        yield store


@pytest.fixture
def stage_for(ward, clock, sandbox):
    """Gives a stage for a new patient, with this history."""
    return partial(admit, ward, clock, partial(work_off, ward, sandbox))
