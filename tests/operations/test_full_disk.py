"""A real file system that fills up, mounted where only the gateway and this test can see it."""

import re
import shutil
import subprocess
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx

from connectors.mllp.client import MllpClient
from gateway.home import Home
from gateway.store.audit import Audit
from gateway.store.store import Store
from gateway.store.tables import Message
from tests.fixtures import COMMAND
from tests.samples import eventually, oru, rows, values
from tests.services.availability import missing

SCRIPT = """
mount -t tmpfs -o size=32m,mode=700 small "$CHARTGATE_HOME" || exit
"$0" serve --no-workers --http-port 0 --mllp-port 0 2> "$CHARTGATE_HOME/log" &
read _; kill -9 $!; wait; echo killed; read _
"""


@contextmanager
def gateway_on_a_small_disk(home):
    if not shutil.which("unshare"):
        missing("there is no `unshare` to make a small disk with")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", SCRIPT, COMMAND]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as shell:
        if not (ports := re.findall(r":(\d+)", shell.stdout.readline())):
            missing("this host lets no user mount a tmpfs")
        yield shell, Path(f"/proc/{shell.pid}/root{home.path}"), *map(int, ports)


def test_a_full_disk_gives_negative_acks_and_then_recovery(home, tmp_path):
    messages = {f"M{n}": oru(datetime.now(UTC), "4.0", order=f"F{n}", control_id=f"M{n}") for n in range(60)}
    first, during, unrepeated = list(messages)[:10], list(messages)[10:], "M59"
    with gateway_on_a_small_disk(home) as (shell, disk, http_port, port), closing(MllpClient("127.0.0.1", port)) as lab:
        assert {lab.send(messages[id]).code for id in first} == {"AA"}
        with suppress(OSError):
            (disk / "ballast").write_bytes(bytes(2**25))
        answers = {id: lab.send(messages[id]).code for id in during}
        assert set(answers.values()) <= {"AA", "AR"}
        assert answers[unrepeated] == "AR"
        assert httpx.get(f"http://127.0.0.1:{http_port}/ready").status_code == 503
        (disk / "ballast").unlink()
        assert {lab.send(messages[id]).code for id in during[:-1] if answers[id] == "AR"} == {"AA"}
        eventually(lambda: httpx.get(f"http://127.0.0.1:{http_port}/ready").is_success)
        print(file=shell.stdin)
        assert shell.stdout.readline() == "killed\n"
        shutil.copytree(disk, tmp_path / "survivor")
    with Store(Home(tmp_path / "survivor")) as store:
        assert {message.control_id for message in rows(store, Message, state="charted")} == {*messages} - {unrepeated}
        assert len(values(store, "1001")) == 59
        store.seal()
        assert list(Audit(store).problems()) == []
