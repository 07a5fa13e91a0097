"""What an engineer should mend. One gateway at a time looks, and tells of each thing once."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.json import decode, encode
from sqlmodel import select

from connectors.webhooks import post_webhook
from fhir_mapping.times import stamp
from gateway.agents.worker import staffed_queues
from gateway.logs import log
from gateway.operations.backlogs import Backlog, backlogs
from gateway.operations.feeds import Feed, feeds
from gateway.store.locks import unless_taken
from gateway.store.processes import live_processes
from gateway.store.store import Store
from gateway.store.tables import Process, TechnicalAlert
from gateway.store.transaction import Transaction

WATCH_SECONDS = 10
CLOCK_TOLERANCE = timedelta(seconds=2)
TIME_TO_START = timedelta(minutes=1)

# A backlog, how many seconds its oldest may wait, and what to do.
_OVERDUE = {
    # Seen before the gateway stands in for the agent, which ends the run.
    "emergency_runs": (15, "check the emergency workers, the broker and the log"),
    "general_runs": (600, "check the workers and the broker, or add workers"),
    "model_runs": (1800, "check the model, or add workers"),
    "parked_runs": (0, "see `chartgate runs`"),
    "unsent_filings": (900, "see `chartgate outbox`"),
    "unknown_outcomes": (900, "see `chartgate outbox`"),
    "unsent_pages": (120, "see `chartgate paging`"),
}


class Trouble(NamedTuple):
    kind: str
    subject: str
    text: str


def troubles(store: Store) -> list[Trouble]:
    """As things stand now. No text holds anything that a message or a server said."""
    with store.database.snapshot() as session:
        processes, waiting = live_processes(session, store.clock()), backlogs(session, store.clock())
    now = store.clock()
    found = (*_silences(feeds(store)), *_delays(waiting), *_absences(store, processes), *_differences(processes, now))
    return list(dict.fromkeys(found))


def keep_watch(store: Store) -> None:
    unless_taken(store, "watch", partial(_watch, store))


def _watch(store: Store) -> None:
    present = {(trouble.kind, trouble.subject): trouble for trouble in troubles(store)}
    if present.keys() - {(alert.kind, alert.subject) for alert in _open_alerts(store)}:
        for trouble in store.write(partial(_raise_new, list(present.values()))):
            log.warning("technical alert", **trouble._asdict())
    for alert in _open_alerts(store):
        if (alert.kind, alert.subject) not in present:
            _tell(store, alert, "cleared")
            store.write(partial(_clear, alert))
            log.info("technical alert cleared", kind=alert.kind, subject=alert.subject)
        elif store.settings.monitoring.webhook and not alert.is_told:
            _tell(store, alert, "raised")
            alert.is_told = True
            store.write(partial(_keep, alert))


def _open_alerts(store: Store) -> list[TechnicalAlert]:
    with store.database.snapshot() as session:
        return list(session.exec(select(TechnicalAlert).order_by(TechnicalAlert.since)))


def _raise_new(present: list[Trouble], transaction: Transaction) -> list[Trouble]:
    new = [each for each in present if not transaction.session.get(TechnicalAlert, (each.kind, each.subject))]
    transaction.session.add_all(TechnicalAlert(**each._asdict(), since=transaction.now) for each in new)
    return new


def _keep(alert: TechnicalAlert, transaction: Transaction) -> None:
    transaction.session.merge(alert)


def _clear(alert: TechnicalAlert, transaction: Transaction) -> None:
    transaction.session.delete(transaction.session.merge(alert))


def _tell(store: Store, alert: TechnicalAlert, state: str) -> None:
    """If this fails, the next look tries again, under the same id."""
    if (webhook := store.settings.monitoring.webhook) and (state == "raised" or alert.is_told):
        id = store.signer.secret_for(f"{state} {alert.kind} {alert.subject} {alert.since}")[:24]
        body = encode({"id": id, "state": state, **alert.model_dump(exclude={"is_told"})})
        post_webhook(webhook.url.get_secret_value(), webhook.secret.get_secret_value(), id, body, store.clock())


def _silences(all_feeds: list[Feed]) -> Iterator[Trouble]:
    for feed in all_feeds:
        if feed.health == "silent":
            who = f"The {feed.kind} {feed.name}" if feed.is_configured else "A sender that `chartgate status` names"
            minutes = (feed.silent_after_seconds or 0) / 60
            yield Trouble("silence", feed.label, f"{who} has not been heard from for over {minutes:g} min")


def _delays(waiting: dict[str, Backlog]) -> Iterator[Trouble]:
    for name, (seconds, remedy) in _OVERDUE.items():
        if name in waiting and waiting[name].count and waiting[name].oldest_seconds >= seconds:
            age = f" over {seconds} s old" if seconds else ""
            yield Trouble("backlog", name, f"There are {name.replace('_', ' ')}{age}; {remedy}")


def _absences(store: Store, processes: list[Process]) -> Iterator[Trouble]:
    if any(process.started_at < stamp(store.clock() - TIME_TO_START) for process in processes):
        for queue in sorted(set(staffed_queues(store)) - {process.job for process in processes}):
            yield Trouble("no worker", queue, f"No worker of the {queue} queue is running and reaching the broker")


def _differences(processes: list[Process], now: datetime) -> Iterator[Trouble]:
    values = defaultdict(set)
    for process in processes:
        for name, digest in decode(process.digests).items():
            values[name].add(digest)
        if process.seen_at > stamp(now + CLOCK_TOLERANCE):
            yield Trouble("clock", process.host, f"The clock of {process.host} is ahead of another machine's")
    for name in sorted(name for name, digests in values.items() if len(digests) > 1):
        yield Trouble("settings", name, f"The running processes do not all have the same `{name}`")
