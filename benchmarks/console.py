"""How long each page of the console takes in a full hospital: `python -m benchmarks.console BUNDLE [--home DIR]`.

BUNDLE is one very large Synthea chart. A home that has been filled before is used as it is.
"""

import argparse
import gzip
import json
import statistics
import time
from contextlib import closing
from datetime import timedelta
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from sqlmodel import col, func, select

from gateway.access.policy import GATEWAY, Principal
from gateway.agents.runs import carry_out, take_deliveries
from gateway.agents.sandbox.launcher import Sandbox
from gateway.demo.messages import AUTHORITY, LAB, critical_potassium, record_number
from gateway.garbage import collect_in_small_steps
from gateway.home import Home
from gateway.review.authored import list_authored
from gateway.store.credentials.sign_ins import Person, sign_in_link
from gateway.store.directory import find_chart
from gateway.store.store import Store
from gateway.store.tables import Message, Run, Version
from gateway.sync.hl7v2.inbox import Inbox
from gateway.sync.importing import Import
from gateway.sync.inputs import Inputs
from gateway.web.server import http_server

PATIENTS = 10_000
EMERGENCIES = 60
REQUESTS = 20
OPERATOR = Principal("benchmark", "operator")


def admission(number: int, store: Store) -> list[bytes]:
    """A visit and a result. The first few are in the emergency department, with a critical one."""
    now, is_ill = store.clock(), number < EMERGENCIES
    at = f"{now if is_ill else now - timedelta(days=30):%Y%m%d%H%M%S%z}"
    head = (
        f"MSH|^~\\&|HIS|BENCH|||{at}||{{}}|{number}|T|2.5.1\rPID|1||{number}^^^BENCH^MR||Name{number}^Given||19600101\r"
    )
    visit = f"PV1|1|{'E' if is_ill else 'I'}|WARD^{number % 40}{'|' * 16}V{number}{'|' * 25}{at}\r"
    test, value = "2823-3^Potassium^LN", 6.8 if is_ill else 4.1
    result = f"OBR|1||R{number}|{test}|||{at}\rOBX|1|NM|{test}||{value}|mmol/L|||||F\r"
    return [(head.format("ADT^A01") + visit).encode(), (head.format("ORU^R01") + result).encode()]


def fill(store: Store, bundle: Path, patient: dict[str, object]) -> None:
    for _ in Import(store, OPERATOR, "files", print).steps(Inputs([bundle])):
        pass
    inbox = Inbox(store, GATEWAY, is_live=True)
    messages = (message for number in range(PATIENTS) for message in admission(number, store))
    for batch in batched([critical_potassium(patient, store.clock()), *messages], 100):
        inbox.commit(list(map(inbox.prepare, batch)))
    with closing(Sandbox()) as sandbox:
        while runs := take_deliveries(store):
            for run in runs:
                carry_out(store, sandbox, run.id)
    store.seal()


def pages(store: Store, chart: str) -> dict[str, str]:
    with store.database.snapshot() as session:
        message, run = (session.exec(select(func.max(table.id))).one() for table in (Message, Run))
        of_labs = select(Version.section).filter_by(record=chart, document="labs").group_by(Version.section)
        longest = session.exec(of_labs.order_by(func.count().desc())).first()
        cited = session.exec(
            select(Version.id).filter_by(record=chart, type="DocumentReference").order_by(col(Version.at))
        ).first()
    note = next(each.page.id for each in list_authored(store, OPERATOR, "drafts") if each.chart == chart)
    inside = (
        "",
        "record/",
        "record/labs/",
        "record/medications/",
        "record/encounters/",
        "record/notes/",
        "timeline",
        "ask",
    )
    return {
        **{path: path for path in ("/board", "/review/drafts", "/patients", "/patients?search=name99")},
        "A note": f"/review/drafts/{note}",
        "Its editor": f"/review/drafts/{note}/edit",
        **{f"Chart: /{path}": f"/patients/{chart}/{path}".removesuffix("/" * (not path)) for path in inside},
        "Chart: the longest trend": f"/patients/{chart}/trends?test={longest}",
        "Chart: a citation": f"/patients/{chart}/resources/DocumentReference/{cited}",
        **{path: path for path in ("/sources", "/messages", "/messages?state=failed", "/outbox", "/runs", "/audit")},
        "Messages of the chart": f"/messages?patient={chart}",
        "Audit of the chart": f"/audit?patient={chart}",
        "A message": f"/messages/{message}",
        "A run": f"/runs/{run}",
    }


def report(name: str, client: httpx.Client, method: str, url: str, **options: object) -> None:
    """Processor time is that of this process, which is both the client and the server."""
    wall, processor = [], []
    for _ in range(REQUESTS + 1):
        started = time.perf_counter(), time.process_time()
        client.request(method, url, **options).raise_for_status()
        wall.append((time.perf_counter() - started[0]) * 1000)
        processor.append((time.process_time() - started[1]) * 1000)
    figures = wall[0], statistics.median(wall[1:]), max(wall[1:]), statistics.median(processor[1:])
    print(f"{name:<30}" + "".join(f"{figure:>11.0f}" for figure in figures), flush=True)


def measure(home: Home, bundle: Path) -> None:
    patient = json.loads(gzip.decompress(bundle.read_bytes()))["entry"][0]["resource"]
    is_empty = not home.database_file.exists()
    home.create()
    system = json.dumps(record_number(patient)["system"])
    home.settings_file.write_text(f'[senders."{LAB}"]\nauthorities = {{ {AUTHORITY} = {system} }}\n')
    with Store(home) as store, http_server(store, 0) as port:
        if is_empty:
            fill(store, bundle, patient)
        collect_in_small_steps()
        url, chart = f"http://127.0.0.1:{port}", find_chart(store, patient["id"])
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            client.get(sign_in_link(store, OPERATOR, url, Person("benchmark", ("clinician", "engineer"))))
            print(
                f"{'Milliseconds':<30}" + "".join(f"{name:>11}" for name in ("first", "median", "slowest", "processor"))
            )
            for name, path in pages(store, chart).items():
                report(name, client, "GET", path)
            form = {"csrf": client.get("/api/me").json()["csrf_token"], "question": "What was the latest creatinine?"}
            report("Chart: an answer", client, "POST", f"/patients/{chart}/ask", data=form)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--home", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        measure(Home(arguments.home or Path(scratch)), arguments.bundle)


if __name__ == "__main__":
    main()
