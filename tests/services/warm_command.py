"""The `chartgate` command in a process of its own, forked from one that has already done the slow imports."""

import os
import sys
from multiprocessing import get_context
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from gateway.cli import main

_forking = get_context("forkserver")
_forking.set_forkserver_preload([__name__, "gateway.store.store", "gateway.store.migrations", "gateway.logs", "httpx"])


def run_warm(command, input):
    with TemporaryDirectory() as folder:
        typed, *outputs = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        typed.write_text(input)
        process = _forking.Process(target=_become_command, args=(command, dict(os.environ), typed, outputs))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return CompletedProcess(command, process.exitcode, *(output.read_text() for output in outputs))


def _become_command(command, environment, typed, outputs):
    sys.argv, sys.stdin = command, typed.open()
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, output in enumerate(outputs, 1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), descriptor)
    main()
