"""Sends a day's messages while it breaks everything in turn, then checks what was promised."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from random import Random
from threading import Event, Lock

from sqlmodel import col, exists, func, select

from fhir_mapping.errors import ChartgateError
from gateway.review.approving import Approval, approve
from gateway.review.paging.sending import page_what_is_due
from gateway.store.audit import Audit
from gateway.store.store import Store
from gateway.store.tables import AuthoredPage, Filing, PagerMessage, Run
from gateway.sync.push.outbox import file_what_is_due
from tests.ehrs import pulled
from tests.faults import promises
from tests.faults.deployments import DEPLOYMENTS
from tests.faults.outside import Ehr, failing_model
from tests.faults.traffic import Senders, plan
from tests.samples import CLINICIAN, patient
from tests.services.stub import Stub

CONNECTIONS = 4
SETTINGS = """
[sources.ehr]
url = "{ehr}"
poll_seconds = 5
requests_per_second = 1000
[model]
url = "{model}/v1"
name = "failing"
timeout_seconds = 1
retries = 0
[paging]
public_url = "http://127.0.0.1"
storm_limit = 100000
acknowledge_within_seconds = 86400
recipients.ward = {{ url = "{pager}", secret = "not a secret at all" }}
"""


class Ordeal:
    def __init__(self, folder, deployment, messages, rounds, seed, longest_outage=4, **options):
        self.random, self.rounds, self.longest_outage = Random(seed), rounds, longest_outage
        self.planned, self.stopping, self.using_store = plan(messages, self.random), Event(), Lock()
        self.inflicted, self.lead = Counter(), timedelta()
        with ExitStack() as stack:
            self.ehr = stack.enter_context(closing(Ehr()))
            self.model = stack.enter_context(closing(failing_model(Random(seed))))
            self.pager = stack.enter_context(closing(Stub(lambda _: (200, b""))))
            settings = SETTINGS.format(ehr=self.ehr.url, model=self.model.url, pager=self.pager.url)
            self.site = DEPLOYMENTS[deployment](stack, folder, settings, **options)
            self.store = stack.enter_context(Store(self.site.gateways[0].home, lambda: datetime.now(UTC) + self.lead))
            self.senders = Senders([each.mllp_port for each in self.site.gateways], Random(seed), self.stopping)
            self._admit_patients(seed)
            self._endure()
            self.broken_promises = list(self._judge())

    def _admit_patients(self, seed):
        self.ehr.put(*(patient(each.number, each.number) for each in self.planned if each.kind == "critical"))
        pulled(self.store, "ehr")
        self.ehr.faults.lose_replies(chance=0.3, seed=seed)

    def _endure(self):
        with ExitStack() as stack:
            for machine in self.site.machines:
                stack.enter_context(closing(machine))
            pool = stack.enter_context(ThreadPoolExecutor(CONNECTIONS + 1))
            stack.callback(self.stopping.set)
            self.threads = [pool.submit(self._approve_notes)]
            self.threads += (
                pool.submit(self.senders.send_all, self.planned[n::CONNECTIONS]) for n in range(CONNECTIONS)
            )
            self._inflict_faults()
            self._wait_for(self._is_settled)

    def _inflict_faults(self):
        """The order and the place in the traffic follow from the seed. What is under way at that instant does not."""
        kinds = [self.kill_gateway, self.kill_workers, self.kill_broker, self.restart_database, self.stop_ehr]
        faults = [fault for _ in range(self.rounds) for fault in self.random.sample(kinds, len(kinds))]
        stretch = len(self.planned) // (len(faults) + 1)
        for number, fault in enumerate(faults, 1):
            due = stretch * number - self.random.randrange(stretch // 2)
            seconds, pick = self.random.uniform(0.5, self.longest_outage), self.random.randrange(1000)
            self.senders.allowed = stretch * number + stretch // 4
            self._wait_for(lambda due=due: len(self.senders.accepted) >= due)
            fault(seconds, pick)
            self.inflicted[fault.__name__] += 1
        self.senders.allowed = len(self.planned)

    def kill_gateway(self, _, pick):
        self.site.gateways[pick % len(self.site.gateways)].kill()

    def kill_workers(self, _, pick):
        self._wait_for(self.site.workplaces[pick % len(self.site.workplaces)].kill_workers)

    def kill_broker(self, seconds, _):
        self.site.kill_broker(seconds)

    def restart_database(self, seconds, _):
        with self.using_store:
            self.store.database.close()
            self.site.restart_database(seconds)

    def stop_ehr(self, seconds, _):
        self.ehr.close()
        time.sleep(seconds)
        self.ehr.faults.throttle(2)
        self.ehr.start()

    def _wait_for(self, condition):
        """It gives up only when nothing has moved for two minutes."""
        progress, deadline = None, 0
        while True:
            for machine in self.site.machines:
                machine.restart_if_down()
            for thread in self.threads:
                assert not (thread.done() and thread.exception()), thread.exception()
            if condition():
                return
            if time.monotonic() > deadline:
                latest = len(self.senders.accepted), self._count(Run, Run.state == "done")
                assert latest != progress, "nothing is moving"
                progress, deadline = latest, time.monotonic() + 120
            time.sleep(0.05)

    def _approve_notes(self):
        drafts = select(AuthoredPage.id, AuthoredPage.number).filter_by(document="drafts", current=True, status="draft")
        while not self.stopping.wait(0.3):
            # The model is not asked about a note that has been approved, and must get its chance to fail.
            if not self.model.bodies:
                continue
            with self.using_store, suppress(ChartgateError):
                with self.store.database.snapshot() as session:
                    unread = session.exec(drafts.limit(10)).all()
                for id, version in unread:
                    approve(self.store, CLINICIAN, "drafts", id, Approval(version, despite_changes=True))

    def _is_settled(self):
        """The gateways must have tried each filing and page themselves, or `_judge` would do their work for them."""
        time.sleep(0.3)
        is_emergency = AuthoredPage.priority == "emergency"
        was_tried = exists().where(PagerMessage.alert == AuthoredPage.id, PagerMessage.attempts > 0)
        return len(self.senders.accepted) == len(self.planned) and not (
            self._count(Run, col(Run.state).not_in(("done", "parked")))
            or self._count(
                AuthoredPage, AuthoredPage.current, AuthoredPage.document == "drafts", AuthoredPage.status == "draft"
            )
            or self._count(Filing, Filing.attempts == 0, Filing.state == "waiting")
            or self._count(AuthoredPage, AuthoredPage.document == "alerts", is_emergency, ~was_tried)
        )

    def _count(self, table, *conditions):
        with self.store.database.snapshot() as session:
            return session.exec(select(func.count()).select_from(table).where(*conditions)).one()

    def _judge(self):
        # What a killed gateway was sending is left alone for a quarter of an hour, so the clock skips that wait.
        for _ in range(3):
            self.lead += timedelta(minutes=16)
            file_what_is_due(self.store)
            page_what_is_due(self.store)
        self.store.seal()
        with self.store.database.snapshot() as session:
            self.filings, self.runs = (Counter(session.exec(select(table.state))) for table in (Filing, Run))
            yield from promises.charted_once(session, self.senders.accepted)
            yield from promises.one_alert_each(session, self.senders.accepted, self.pager.posted())
            yield from promises.filed_once(session, self.ehr)
        yield from Audit(self.store, [each.home.checkpoint_file for each in self.site.gateways[1:]]).problems()
        yield from (
            f"a message was answered {code}" for code in self.senders.answers.keys() - {"AA", "AR", "no answer"}
        )
        logs = "".join(machine.log.read_text() for machine in self.site.machines)
        yield from (f"a log holds {text!r}" for text in ("Traceback", "Quill") if text in logs)
