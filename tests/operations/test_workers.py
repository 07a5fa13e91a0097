"""Runs, across real worker processes."""

import socket
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from gateway.store.processes import count_by_job
from gateway.store.store import Store
from gateway.store.tables import PagerMessage, Process, Run
from tests.samples import alerts, eventually, oru, pid, receive, rows
from tests.services.stub import Stub


def running(store):
    with store.database.snapshot() as session:
        return count_by_job(session, store.clock())


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_one_documents_events_are_taken_in_order_and_a_parked_run_blocks_none(
    chartgate, home, sandbox, postgresql_url, redis_url
):
    home.settings_file.write_text(
        f'database_url = "{postgresql_url}"\nbroker_url = "{redis_url}"\nworkers.emergency = 3'
    )
    with Store(home) as store, chartgate.working("--queue", "emergency"), chartgate.serving("--no-workers"):
        eventually(lambda: running(store) == {"emergency": 3, "gateway": 1})
        times = [datetime.now(UTC) - timedelta(minutes=12 - n) for n in range(12)]

        def doom_the_first(transaction):
            """Its cause is an event that does not exist, so it fails every time."""
            facts = rows(store, Run, role="patient-agent", document="labs")[0].model_dump(
                include={"role", "record", "document", "queue", "rank"}
            )
            transaction.session.add(Run(id="0", cause="none", created_at=transaction.now, **facts))

        receive(store, oru(times[0]))
        store.write(doom_the_first)
        receive(store, *(oru(at, f"7.{n}", order=f"K{n}") for n, at in enumerate(times[1:])))
        eventually(lambda: len(rows(store, Run, role="patient-agent", document="labs", state="done")) == 12)
        runs = sorted(rows(store, Run, role="patient-agent", document="labs", state="done"), key=lambda run: run.id)
        assert all("" < earlier.finished_at <= later.started_at for earlier, later in pairwise(runs))
        assert [(run.id, run.failures) for run in rows(store, Run, state="parked")] == [("0", 3)]
        assert len(alerts(store)) == 1


def test_stopping_finishes_the_run_and_the_page_that_are_under_way(chartgate, home, sandbox):
    def answer_after(has_happened):
        eventually(has_happened)
        time.sleep(0.5)
        return 200, b""

    # A gateway closes its ports, stops its chores, takes itself off the list, and then stops its workers.
    model = Stub(lambda _: answer_after(lambda: "gateway" not in running(store)))
    pager = Stub(lambda _: answer_after(lambda: len(pager.paths) == 1 or not is_listening(server.mllp_port)))
    home.settings_file.write_text(
        f'model = {{ url = "{model.url}/v1", name = "slow", retries = 0 }}\npaging.public_url = "http://127.0.0.1"\n'
        f'paging.recipients.ward = {{ url = "{pager.url}", secret = "not a secret at all" }}'
    )
    with closing(model), closing(pager), Store(home) as store:
        with chartgate.serving() as server:
            server.send(oru(datetime.now(UTC)))
            eventually(lambda: model.paths and rows(store, PagerMessage, state="sent"))
            (under_way,) = rows(store, Run, queue="model", state="running")
            # A page waits only five seconds for its answer, so the one that is held starts last.
            server.send(oru(datetime.now(UTC), patient_segment=pid("1002"), order="F2"))
            eventually(lambda: len(pager.paths) == 2)
        assert [(run.state, run.failures) for run in rows(store, Run, id=under_way.id)] == [("done", 0)]
        assert [(page.state, page.attempts) for page in rows(store, PagerMessage)] == [("sent", 1)] * 2
        assert not rows(store, Run, state="running")
        assert (server.process.returncode, rows(store, Process)) == (0, [])
