"""Landlock with no rule at all: no file, and on newer kernels no TCP and no signal to another process."""

import os
import struct

from gateway.agents.sandbox.layers.libc import call, forgo_new_privileges

TCP_SINCE = 4
SIGNALS_SINCE = 6

_CREATE_RULESET, _RESTRICT_SELF = 444, 446
_ASK_VERSION = 1
# How many rights over files there are from each version on. A kernel refuses a right that it does not know.
_FILE_RIGHTS_SINCE = {1: 13, 2: 14, 3: 15, 5: 16}
_BIND_AND_CONNECT = _ABSTRACT_SOCKETS_AND_SIGNALS = 0b11


def kernel_version() -> int:
    return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)


def deny_everything() -> None:
    denied = _all_rights(kernel_version())
    ruleset = call("syscall", _CREATE_RULESET, denied, len(denied), 0)
    forgo_new_privileges()
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _all_rights(version: int) -> bytes:
    """A `struct landlock_ruleset_attr`."""
    file_rights = max(count for since, count in _FILE_RIGHTS_SINCE.items() if since <= version)
    network = _BIND_AND_CONNECT if version >= TCP_SINCE else 0
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if version >= SIGNALS_SINCE else 0
    return struct.pack("QQQ", 2**file_rights - 1, network, scopes)
