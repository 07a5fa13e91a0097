"""Runs a module's `main` in a new interpreter, since a fork would inherit databases and locks."""

import sys
from importlib import import_module
from subprocess import PIPE, Popen
from typing import Any

from gateway.garbage import collect_rarely


def start_main(module: str, *arguments: str, **popen_options: Any) -> Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches only this process, which then ends it."""
    command = [sys.executable, "-P", "-m", __name__, module, *arguments]
    return Popen(command, stdin=PIPE, start_new_session=True, **popen_options)


if __name__ == "__main__":
    collect_rarely()
    import_module(sys.argv[1]).main(*sys.argv[2:])
