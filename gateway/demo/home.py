"""A home for the demo that can never be somebody's real one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlmodel import col, func, select

from fhir_mapping.errors import ChartgateError
from gateway.home import HOME_VARIABLE, Home
from gateway.store.store import Store
from gateway.store.tables import Event

CONSOLE_SETTINGS = """
# The demo's one link cannot be used again, so a short idle time would lock its user out.
[http]
idle_minutes = 720
"""

_MARK = "demo"


@contextmanager
def demo_home(may_reuse: bool = True) -> Iterator[Home]:
    """CHARTGATE_HOME, emptied, if it is set and holds nothing but a demo. Otherwise a scratch folder."""
    home = Home.from_environment()
    # Settings in the environment are meant for a real gateway, and could point the demo at its database.
    for name in [name for name in os.environ if name.upper().startswith("CHARTGATE_") and name != HOME_VARIABLE]:
        del os.environ[name]
    if may_reuse and os.environ.get(HOME_VARIABLE) and _holds_only_a_demo(home):
        for entry in home.path.glob("*"):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        home.create()
        yield home
    else:
        with TemporaryDirectory(prefix="chartgate-demo-") as scratch:
            yield Home(Path(scratch))


def mark_as_demo(store: Store) -> None:
    """Note what the home holds now. Whatever is added to it later makes it more than a demo."""
    (store.home.path / _MARK).touch()
    (store.home.path / _MARK).write_text(_inventory(store))


def _holds_only_a_demo(home: Home) -> bool:
    if not any(home.path.glob("*")):
        return True
    with suppress(OSError, ValueError, ChartgateError):
        marked = (home.path / _MARK).read_text()
        if not home.is_served():
            with Store(home) as store:
                return marked == _inventory(store)
    return False


def _inventory(store: Store) -> str:
    with store.database.snapshot() as session:
        arrivals = session.exec(select(func.count()).where(col(Event.action).in_(("load", "receive")))).one()
    # SQLite's journal files come and go.
    names = sorted(entry.name for entry in store.home.path.iterdir() if not entry.name.endswith(("-wal", "-shm")))
    return f"{arrivals} {sha256(store.home.settings_file.read_bytes()).hexdigest()} {' '.join(names)}\n"
