"""kombu's folder transport, made safe and quick. Its own lets a worker take a half-written delivery, and polls.

Here a sender rings the queue's bell, a named pipe that idle workers wait on. Where a ring is lost, or the file system
has no pipes, a delivery waits for the worker's next look.
"""

import os
import time
from contextlib import ExitStack, suppress
from io import FileIO
from json import dumps, loads
from pathlib import Path
from queue import Empty
from select import select
from typing import Any
from uuid import uuid4

from kombu.transport import filesystem

_LONGEST_WAIT_SECONDS = 0.5


class _Channel(filesystem.Channel):
    # Fan-out keeps a table in a file, which a full disk would spoil for good.
    supports_fanout = False

    def _put(self, queue: str, message: Any, **_: Any) -> None:  # type: ignore[override]
        draft = Path(self.data_folder_out, uuid4().hex)
        try:
            draft.write_text(dumps(message))
            draft.rename(draft.with_name(f"{time.time_ns()}-{draft.name}.{queue}.msg"))
        finally:
            draft.unlink(missing_ok=True)
        with suppress(OSError), _bell(self.control_folder, queue) as bell:
            bell.write(b"!")

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for file in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            # Whoever deletes it has it. One that a power cut has damaged is dropped, and delivered again.
            with suppress(FileNotFoundError, ValueError):
                content = file.read_bytes()
                file.unlink()
                return loads(content)
        raise Empty


class Transport(filesystem.Transport):
    Channel = _Channel
    client: Any

    def drain_events(self, connection: Any, **_: Any) -> None:  # type: ignore[override]
        folder, bells = Path(self.client.transport_options["control_folder"]), []
        with ExitStack() as stack:
            # Open before the look, so that no ring falls between that and the wait.
            with suppress(OSError):
                bells = [stack.enter_context(_bell(folder, queue)) for queue in self._callbacks]
            try:
                super().drain_events(connection, timeout=0)  # type: ignore[no-untyped-call]
            except TimeoutError:
                for bell in select(bells, [], [], _LONGEST_WAIT_SECONDS)[0]:
                    bell.read(1)  # Any other rings are for other workers.
                raise


def _bell(folder: Path, queue: str) -> FileIO:
    with suppress(FileExistsError):
        os.mkfifo(folder / queue, 0o600)
    # A copy of the home may have made it a plain file, which would ring without end.
    if not (folder / queue).is_fifo():
        raise OSError
    return FileIO(os.open(folder / queue, os.O_RDWR | os.O_NONBLOCK), "r+")
