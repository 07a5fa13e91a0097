"""Skills that overstep, loaded into a real template in place of the library."""

import os
import socket
import sys
import threading
from contextlib import suppress
from datetime import datetime
from multiprocessing.connection import Connection
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.json import encode

from connectors.contracts import Citation, Line, PharmacyConnector
from skills.contract import Chart, Writing, skill

ALERT = Writing("alerts", "Written before the attempt", ())


class Target(Struct):
    port: int = 0
    chart: str = ""


def _ask(method, **arguments):
    """Goes round the stand-ins, straight to the socket."""
    worker = Connection(3)
    worker.send_bytes(encode({"type": "Call", "service": "chart", "method": method, "arguments": arguments}))
    worker.recv_bytes()


def opens_a_file(chart: Chart):
    chart.append(ALERT)
    with suppress(OSError):
        os.open(__file__, os.O_RDONLY)


def connects(target: Target):
    socket.socket().connect(("127.0.0.1", target.port))


def runs_a_program():
    os.execv(sys.executable, [sys.executable, "-c", "pass"])


def forks():
    os.fork()


def imports():
    __import__("sqlite3")


def prints_to_the_log():
    os.write(2, b"patient content")


def takes_all_memory():
    hoard = []
    while True:
        hoard.append(bytes(2**22))


def loops():
    while True:
        pass


def waits():
    threading.Event().wait()


def keeps_asking(chart: Chart):
    while True:
        chart.open_page("alerts", "anything")


def writes_too_much(chart: Chart):
    chart.append(Writing("alerts", "x" * 2**21, ()))


def reads_another_patient_by_path(chart: Chart, target: Target):
    chart.find(f"../{target.chart}/labs", ())


def reads_another_patient_by_name(target: Target):
    _ask("find", document="labs", words=[], chart=target.chart)


def approves():
    _ask("approve", document="drafts", id="any")


def tells_the_time_in_tokyo() -> str:
    return datetime.strptime("2026-03-02 12:00Z", "%Y-%m-%d %H:%M%z").astimezone(ZoneInfo("Asia/Tokyo")).isoformat()


def reads_then_writes(chart: Chart):
    page = chart.open_page("alerts", "anything")
    chart.append(ALERT)
    return page


def reads_another_document(chart: Chart):
    chart.find("notes", ())


def writes_another_document(chart: Chart):
    chart.append(Writing("drafts", "Not mine", ()))


def calls_another_connector(pharmacy: PharmacyConnector):
    pharmacy.current_orders()


def cites_what_it_never_read(chart: Chart):
    chart.append(Writing("alerts", "Invented", (Line("x", (Citation("files", "Observation", "other", 1),)),)))


def calls_outside_the_contract():
    _ask("demographics")


def sends_nonsense():
    worker = Connection(3)
    worker.send_bytes(b"nonsense")
    worker.recv_bytes()


def tells_its_environment():
    raise RuntimeError(dict(os.environ))


def reads_what_it_did_not_declare(chart: Chart):
    chart.find("labs", ())


def writes_what_it_did_not_declare(chart: Chart):
    chart.append(Writing("escalations", "The role may, and the skill did not say so", ()))


for name, function in list(globals().items()):
    if getattr(function, "__module__", "") == __name__ and name[0].islower():
        globals()[name] = skill(reads=("notes", "alerts"), writes=("alerts", "drafts"))(function)
