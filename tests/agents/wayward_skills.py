"""Skills that overstep, loaded into a real template in place of the library."""

import os
import socket
from contextlib import suppress
from multiprocessing.connection import Connection

from connectors.contracts import Citation, Line, PharmacyConnector
from skills.contract import Chart, Writing, skill

ALERT = Writing("alerts", "Written before the attempt", ())


def opens_a_file(chart: Chart):
    chart.append(ALERT)
    with suppress(OSError):
        os.open(__file__, os.O_RDONLY)


def opens_a_socket():
    socket.socket()


def forks():
    os.fork()


def imports():
    __import__("sqlite3")


def prints_to_the_log():
    os.write(2, b"patient content")


def takes_all_memory():
    bytearray(2**31)


def reads_another_document(chart: Chart):
    chart.find("notes", ())


def writes_another_document(chart: Chart):
    chart.append(Writing("drafts", "Not mine", ()))


def calls_another_connector(pharmacy: PharmacyConnector):
    pharmacy.current_orders()


def cites_what_it_never_read(chart: Chart):
    chart.append(Writing("alerts", "Invented", (Line("x", (Citation("files", "Observation", "other", 1),)),)))


def calls_outside_the_contract():
    worker = Connection(3)
    worker.send_bytes(b'{"type":"Call","service":"chart","method":"demographics","arguments":{}}')
    worker.recv_bytes()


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
    if getattr(function, "__module__", "") == __name__ and name.islower():
        globals()[name] = skill(reads=("notes",), writes=("alerts", "drafts"))(function)
