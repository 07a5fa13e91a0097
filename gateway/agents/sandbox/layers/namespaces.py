"""Empty namespaces: no network, no file and no shared memory is there to be reached."""

import os

from gateway.agents.sandbox.layers.libc import call

_MOUNT, _HOST_NAME, _IPC, _USER, _NETWORK = 0x20000, 0x4000000, 0x8000000, 0x10000000, 0x40000000
_EMPTIED = _MOUNT | _HOST_NAME | _IPC | _NETWORK
_READ_ONLY, _RECURSIVE, _PRIVATE = 0x1, 0x4000, 0x40000
_DETACH = 0x2


def enter_empty_namespaces() -> None:
    try:
        call("unshare", _EMPTIED)
    except PermissionError:
        # An ordinary user may make them only inside a user namespace of its own.
        call("unshare", _EMPTIED | _USER)
    _empty_the_root()


def _empty_the_root() -> None:
    # First, so that none of what follows shows outside.
    call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    # Any folder would do as the mount point, and every Linux has this one.
    call("mount", b"empty", b"/proc", b"tmpfs", _READ_ONLY, None)
    os.chdir("/proc")
    # The old root ends up on top of the new, from where it can be detached: see pivot_root(2).
    call("pivot_root", b".", b".")
    call("umount2", b".", _DETACH)
    os.chdir("/")
