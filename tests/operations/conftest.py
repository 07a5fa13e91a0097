from contextlib import ExitStack
from itertools import count

import pytest

from gateway.home import Home
from gateway.settings import checked_settings
from gateway.store.store import Store


@pytest.fixture
def machine(postgresql_url, tmp_path, clock):
    """Opens the one store from a new home, with the given settings."""
    numbers = count()
    with ExitStack() as stack:

        def open_store(**settings):
            shared = {"database_url": postgresql_url, "audit_key": "5a" * 32}
            home = Home(tmp_path / f"machine-{next(numbers)}")
            return stack.enter_context(Store(home, clock, checked_settings(shared | settings, "settings")))

        yield open_store
