"""kombu's folder transport, made safe for several processes. Its own lets a worker take a half-written delivery."""

import time
from contextlib import suppress
from json import dumps, loads
from pathlib import Path
from queue import Empty
from typing import Any
from uuid import uuid4

from kombu.transport import filesystem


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
