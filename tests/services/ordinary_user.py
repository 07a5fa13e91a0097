"""Runs a command as `nobody`, who may have no right to enter the folders above the interpreter or the checkout."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from tests.services.availability import missing

NOBODY = "65534"
_MOUNT = ("mount", "-o", "X-mount.mkdir")
# A version manager may reach the interpreter through a link in a private folder.
NEEDED = (Path(sys.base_prefix), Path(sys._base_executable).parents[1], Path(__file__).resolve().parents[2])


def as_nobody(sandbox, scratch, *command):
    """The command may begin with options of `setpriv`."""
    if os.getuid() or "namespaces" not in sandbox.layers or not shutil.which("setpriv"):
        missing("becoming an ordinary user takes root, mount namespaces and setpriv")
    script = [*map(shlex.join, _mounts(scratch)), f'exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"']
    become = ["unshare", "--mount", "sh", "-ec", "\n".join(script), "sh"]
    environment = {"PATH": os.environ["PATH"], "HOME": "/"}
    return subprocess.run([*become, *command], capture_output=True, env=environment, check=False)


def _mounts(scratch):
    """In the command's own mount namespace, an empty folder covers each private one, with what is needed put back."""
    aside = {str(folder): f"{scratch}/{number}" for number, folder in enumerate(NEEDED)}
    private = {above for folder in NEEDED for above in folder.parents if not above.stat().st_mode & stat.S_IXOTH}
    return [
        *([*_MOUNT, "--bind", folder, place] for folder, place in aside.items()),
        *([*_MOUNT, "-t", "tmpfs", "-o", "mode=755", "empty", str(above)] for above in sorted(private)),
        *([*_MOUNT, "--bind", place, folder] for folder, place in aside.items()),
    ]
