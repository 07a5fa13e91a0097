"""What a serving gateway pulls by itself: on a schedule, on a notification, and on a message about a patient."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete
from sqlmodel import col, select

from connectors.failures import Declined
from fhir_mapping.bundles import entries_of
from fhir_mapping.errors import ChartgateError
from fhir_mapping.outline import Outline
from fhir_mapping.times import stamp
from gateway.access.policy import GATEWAY
from gateway.logs import log
from gateway.store.charts import ChartReader
from gateway.store.database import StoreUnavailable
from gateway.store.locks import unless_taken
from gateway.store.store import Store
from gateway.store.tables import Identifier, PullRequest, Record
from gateway.sync.charting import Tally
from gateway.sync.pull.landing import Observer
from gateway.sync.pull.marks import Marks
from gateway.sync.pull.passes import Wanted, pull
from gateway.sync.pull.subscriptions import subscribe
from gateway.sync.sources import connected

RETRY_AFTER = timedelta(seconds=30)


class Follower:
    def __init__(self, store: Store, source: str) -> None:
        self._store = store
        self._source = source
        self._settings = store.settings.sources[source]
        self._marks = Marks(store, source)
        self._is_subscribed = not self._settings.callback_url
        self._started = self._marks.now()

    def step(self) -> None:
        """One gateway at a time follows a source. What is due is in the store, so any can take the next step."""
        unless_taken(self._store, f"follow {self._source}", self._step)

    def _step(self) -> None:
        if not self._marks.get("followed"):
            self._marks.set({"followed": self._started})
        if self._marks.is_within("failed", RETRY_AFTER):
            return
        try:
            self._subscribe()
            self._pull_what_is_due()
        except StoreUnavailable:
            raise
        except ChartgateError as error:
            log.warning("pull failed; `chartgate doctor` tells why", source=self._source, fault=type(error).__name__)
            self._marks.set({"failed": self._marks.now()})

    def _subscribe(self) -> None:
        if not self._is_subscribed:
            try:
                subscribe(self._store, self._source)
            except Declined:
                log.warning("subscriptions were refused, so this source is only polled", source=self._source)
            self._is_subscribed = True

    def _pull_what_is_due(self) -> None:
        with self._store.database.snapshot() as session:
            requests = session.exec(select(PullRequest).filter_by(source=self._source).limit(100)).all()
        began = self._store.clock()
        if any(not request.record for request in requests) or self._is_poll_due():
            pull(self._store, GATEWAY, self._source, Wanted(is_poll=True), Observer(self._log))
            self._marks.set({"polled": stamp(began)})
        if patients := sorted(
            {id for request in requests if request.record for id in self._patient_ids(request.record)}
        ):
            pull(self._store, GATEWAY, self._source, Wanted(patients, is_poll=True), Observer(self._log))
        if requests:
            # A request made again meanwhile has a new id, and stays.
            done = delete(PullRequest).where(col(PullRequest.id).in_([request.id for request in requests]))
            self._store.write(lambda transaction: transaction.execute(done))

    def _log(self, tally: Tally) -> None:
        """Only counts, since an EHR's words may name a patient. The charts themselves say what they lack."""
        if tally.refused:
            log.warning("not pulled", source=self._source, count=tally.refused)

    def _is_poll_due(self) -> bool:
        last = self._marks.get("polled") or self._marks.get("followed")
        interval = timedelta(seconds=self._settings.poll_seconds)
        return bool(interval) and last <= stamp(self._store.clock() - interval)

    def _patient_ids(self, record: str) -> Iterator[str]:
        """This source's id for the patient of a message, found by record number if the chart lacks it."""
        with self._store.database.snapshot() as session:
            chart = ChartReader(session, GATEWAY, session.get_one(Record, record).chart)
            known = [each.patient for each in chart.records if each.source == self._source and "?" not in each.patient]
            numbers = session.exec(
                select(Identifier).where(Identifier.record == record, Identifier.kind != "other")
            ).all()
        yield from known
        for number in () if known else numbers:
            if not number.system.startswith("urn:chartgate:"):
                yield from self._holders(number)

    def _holders(self, number: Identifier) -> list[str]:
        token = "|".join(re.sub(r"[\\|,$]", r"\\\g<0>", part) for part in (number.system, number.value))
        with connected(self._store, self._source) as client, suppress(Declined):
            found = entries_of(next(client.search("Patient", {"identifier": token})).entries, self._source)
            people = [(each.id, each.person) for each in found if isinstance(each, Outline) and each.person]
            return [id for id, person in people if (number.system, number.value) in (i[:2] for i in person.identifiers)]
        return []
