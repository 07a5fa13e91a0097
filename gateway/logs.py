"""Operational logs. They carry ids and counts, never patient content."""

import sys
import traceback

import structlog

log = structlog.wrap_logger(
    None,
    processors=[
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "event"]),
    ],
)
structlog.configure(logger_factory=lambda: structlog.PrintLogger(sys.stderr))


def fault(error: BaseException) -> str:
    """An unexpected exception's type and place. Its message may quote a record, so it is left out."""
    frames = traceback.extract_tb(error.__traceback__)
    return type(error).__name__ + "".join(f" in {frame.name}, line {frame.lineno}" for frame in frames[-1:])
