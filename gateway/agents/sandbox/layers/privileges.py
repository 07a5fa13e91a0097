"""Who a run is to the kernel: its role's user, with no capability, and closed to debuggers."""

import os
import struct
import zlib

from gateway.agents.sandbox.layers.libc import call, forgo_new_privileges, prctl

# Far above the ids that are given to people, services and containers, so these own nothing.
_ROLE_IDS = range(0x7000_0000, 0x7F00_0000)
_PR_SET_DUMPABLE = 4
_THIS_PROCESS = struct.pack("Ii", 0x20080522, 0)
_NO_CAPABILITIES = bytes(24)


def user_id_of(role: str) -> int:
    return _ROLE_IDS[zlib.crc32(role.encode()) % len(_ROLE_IDS)]


def become_user_of(role: str) -> None:
    """Only root can."""
    os.setgroups([])
    os.setgid(user_id_of(role))
    os.setuid(user_id_of(role))


def drop_privileges() -> None:
    call("capset", _THIS_PROCESS, _NO_CAPABILITIES)
    forgo_new_privileges()
    hide_memory()


def hide_memory() -> None:
    """No core dump is written, and no process but root's can trace this one or read its memory."""
    prctl(_PR_SET_DUMPABLE, 0)
