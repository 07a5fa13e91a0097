"""Operational logs. They carry ids and counts, never patient content."""

import logging
import sys
import threading
import traceback
from contextlib import suppress

import structlog

_SEEING_ONLY_IDS = ("celery", "kombu")


class _StandardError:
    def write(self, line: str) -> None:
        # The log may be on the very disk that is full, and the caller still has a negative ACK to send.
        with suppress(OSError):
            print(line + "\n", end="", file=sys.stderr, flush=True)

    info = warning = error = write


log = structlog.wrap_logger(
    _StandardError(),
    processors=[
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"]),
    ],
)


def fault(error: BaseException) -> str:
    """An unexpected exception's type and place. Its message may quote a record, so it is left out."""
    if getattr(error, "is_free_of_records", False):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    return type(error).__name__ + "".join(f" in {frame.name}, line {frame.lineno}" for frame in frames[-1:])


def take_over_library_logs() -> None:
    """Libraries quote what they were given, so most of their logs, warnings and tracebacks are cut down to a place."""
    logging.basicConfig(handlers=[_PlaceOnly()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    threading.excepthook = lambda ending: log.error("thread failed", fault=fault(ending.exc_value or Exception()))


class _PlaceOnly(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        facts = {"library": record.name, "place": f"{record.funcName}, line {record.lineno}"}
        if record.name.partition(".")[0] in _SEEING_ONLY_IDS:
            facts["said"] = " ".join(record.getMessage().split())[:300]
        if error := record.exc_info and record.exc_info[1]:
            facts["fault"] = fault(error)
        (log.error if record.levelno >= logging.ERROR else log.warning)("a library complained", **facts)
