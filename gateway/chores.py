"""Work that a process repeats for as long as it runs."""

import time
from collections.abc import Callable
from threading import Event, Thread

from gateway.logs import fault, log

SECONDS_TO_DRAIN = 30
_REPEAT_COMPLAINT_SECONDS = 60


class Chores:
    """Each has a thread, so that a slow EHR delays no emergency."""

    def __init__(self) -> None:
        self.stopping = Event()
        self._bells: list[Event] = []
        self._awaited: list[Thread] = []

    def repeat(
        self, name: str, chore: Callable[[], object], seconds: float, bell: Event | None = None, drain: bool = True
    ) -> None:
        """A `bell` starts the next round early. One that need not `drain` can be cut off, and resumes next time."""
        self._bells.append(bell := bell or Event())
        thread = Thread(target=self._keep_doing, args=(name, chore, seconds, bell), name=name, daemon=True)
        thread.start()
        if drain:
            self._awaited.append(thread)

    def close(self) -> None:
        """Start nothing more, and wait for what is under way."""
        deadline = time.monotonic() + SECONDS_TO_DRAIN
        for event in (self.stopping, *self._bells):
            event.set()
        for thread in self._awaited:
            thread.join(max(deadline - time.monotonic(), 0))

    def _keep_doing(self, name: str, chore: Callable[[], object], seconds: float, bell: Event) -> None:
        quiet_until = 0.0
        while not self.stopping.is_set():
            try:
                chore()
                quiet_until = 0.0
            except Exception as error:  # noqa: BLE001
                if time.monotonic() >= quiet_until:
                    log.error("chore failed", chore=name, fault=fault(error))
                    quiet_until = time.monotonic() + _REPEAT_COMPLAINT_SECONDS
            bell.wait(seconds)
            bell.clear()
