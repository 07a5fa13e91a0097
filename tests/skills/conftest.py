from types import SimpleNamespace

import msgspec
import pytest

from gateway.agents.on_demand import role_with, run_on_demand
from gateway.store.directory import find_chart
from gateway.store.store import Store
from tests.samples import OPERATOR


@pytest.fixture
def ward(migrated_home, clock):
    """A SQLite store, for the tests that no database could sway."""
    with Store(migrated_home, clock) as store:
        yield store


@pytest.fixture
def run(ward, sandbox):
    """Runs a skill in the sandbox. Gives its result's fields, and the text of what it wrote as `pages`."""

    def run(skill, who="ada", role=None, **arguments):
        role, chart = role or role_with(ward, skill), find_chart(ward, who)
        outcome = run_on_demand(ward, sandbox, OPERATOR, role, chart, skill, arguments, write=True)
        pages = ["\n".join([each.title, *(line.text for line in each.lines)]) for each in outcome.writings]
        return SimpleNamespace(**msgspec.to_builtins(outcome.result or {}), pages=pages, writings=outcome.writings)

    return run
