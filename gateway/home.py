"""The one folder that holds all of a gateway's state."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from fhir_mapping.errors import ChartgateError

HOME_VARIABLE = "CHARTGATE_HOME"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> Home:
        return cls(Path(os.environ.get(HOME_VARIABLE) or "~/.chartgate").expanduser().absolute())

    @property
    def settings_file(self) -> Path:
        return self.path / "chartgate.toml"

    @property
    def database_file(self) -> Path:
        return self.path / "chartgate.db"

    @property
    def audit_key_file(self) -> Path:
        return self.path / "audit.key"

    @property
    def checkpoint_file(self) -> Path:
        return self.path / "checkpoints.log"

    def client_key_files(self) -> list[Path]:
        return list(self.path.glob("keys/*.json"))

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A folder shared with other things, such as /tmp, is not ours to close. Our files are private anyway.
            if set(self.path.iterdir()) <= {self.settings_file}:
                self.path.chmod(0o700)
        except OSError as error:
            raise ChartgateError(str(self.path), str(error.strerror), f"set {HOME_VARIABLE} to a folder") from None

    def folder(self, name: str) -> Path:
        (self.path / name).mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    @contextmanager
    def being_served(self) -> Iterator[None]:
        with self._serving_lock() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    def is_served(self) -> bool:
        """By a gateway of this very home. `gateway.store.processes` knows of other machines too."""
        with self._serving_lock() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _serving_lock(self) -> BinaryIO:
        return open(self.path / "serving.lock", "ab", opener=private)


def private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)
