"""The system calls that Python has no function for."""

import ctypes
import os

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_NO_NEW_PRIVS = 38


def call(function: str, *arguments: object) -> int:
    # Several of these are variadic, and would read junk from the upper half of a C int.
    widened = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_LIBC, function)(*widened)
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def prctl(option: int, value: int, data: object = 0) -> None:
    call("prctl", option, value, data, 0, 0)


def forgo_new_privileges() -> None:
    """The kernel asks this of a process before it lets it confine itself."""
    prctl(_PR_SET_NO_NEW_PRIVS, 1)
