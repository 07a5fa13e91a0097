"""When Python looks for garbage. Left to itself, it would spend half of a start on that."""

import atexit
import gc


def collect_rarely() -> None:
    """Imports and large bundles make millions of objects and little garbage, and at the exit none matters."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def collect_in_small_steps() -> None:
    """An ACK or an emergency waits for each collection, so none may cover the imported modules or much garbage."""
    gc.freeze()
    gc.set_threshold(10_000)
