"""How each FHIR source and HL7 v2 sender is doing. Any gateway gives the same answer, since it is all in the store."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from sqlmodel import Session, col, func, select

from fhir_mapping.times import instant
from fhir_mapping.v2 import read_header
from fhir_mapping.v2.datatypes.times import moment
from gateway.settings import Settings
from gateway.store.store import Store
from gateway.store.tables import Event, Message, PullMark, PullRequest

MAX_SENDERS = 200
USUAL_PATIENCE = timedelta(days=1)
FORGOTTEN_AFTER = timedelta(days=7)
MISSED_POLLS = 3
LEAST_PATIENCE_WITH_POLLS = timedelta(minutes=15)

Health = Literal["ok", "failing", "silent", "unheard"]


@dataclass(frozen=True)
class Feed:
    kind: Literal["source", "sender"]
    name: str
    health: Health
    last_heard: datetime | None
    """When a sender's last message came, or when a source's last successful pull began."""
    lag_seconds: float | None
    """How long after its MSH-7 the last message came, or how far the charts may be behind the source."""
    backlog: int
    """A sender's held and failed messages, or the pulls that wait for a source."""
    silent_after_seconds: float | None
    is_configured: bool
    """Otherwise its name is whatever a message said, and stays out of logs and metrics."""

    @property
    def label(self) -> str:
        return self.name if self.is_configured else "other"


def feeds(store: Store) -> list[Feed]:
    with store.database.snapshot() as session:
        survey = _Survey(session, store.settings, store.clock())
        return [*map(survey.source, store.settings.sources), *survey.senders()]


class _Survey:
    def __init__(self, session: Session, settings: Settings, now: datetime) -> None:
        self._session = session
        self._settings = settings
        self._now = now
        minutes = settings.monitoring.silent_after_minutes
        self._expected = {name: timedelta(minutes=each) for name, each in minutes.items()}
        self._began = instant(session.exec(select(Event.at).order_by(Event.id).limit(1)).first() or "") or now

    def source(self, name: str) -> Feed:
        marks = select(PullMark.name, PullMark.value).filter_by(source=name)
        times = dict(self._session.exec(marks.where(col(PullMark.name).in_(("heard", "failed", "followed")))).all())
        heard, failed, followed = (instant(times.get(mark, "")) for mark in ("heard", "failed", "followed"))
        poll = timedelta(seconds=self._settings.sources[name].poll_seconds)
        patience = self._expected.get(name, poll and max(MISSED_POLLS * poll, LEAST_PATIENCE_WITH_POLLS))
        health = self._health(heard, patience, expected_since=followed or self._now)
        return Feed(
            *("source", name, "failing" if failed and health != "silent" else health, heard),
            lag_seconds=(self._now - heard).total_seconds() if heard else None,
            backlog=self._session.exec(select(func.count()).where(PullRequest.source == name)).one(),
            silent_after_seconds=patience.total_seconds() or None,
            is_configured=True,
        )

    def senders(self) -> Iterator[Feed]:
        stuck = select(Message.sender, func.count()).where(col(Message.state).in_(("held", "failed")))
        backlogs = dict(self._session.exec(stuck.group_by(Message.sender)).all())
        named = {*self._expected, *self._settings.senders}
        configured = {name for name in named if "@" in name[1:] or name in self._expected} - set(self._settings.sources)
        for name in sorted({*configured, *self._names_heard()}):
            yield self._sender(name, backlogs.get(name, 0), name in configured)

    def _sender(self, name: str, backlog: int, is_configured: bool) -> Feed:
        latest = select(Message).filter_by(sender=name).order_by(col(Message.received_at).desc()).limit(1)
        message = self._session.exec(latest).first()
        heard = instant(message.received_at) if message else None
        is_live = bool(message and self._session.get_one(Event, message.event).action == "receive")
        is_usual = is_live and heard and self._now - heard < FORGOTTEN_AFTER
        patience = self._expected.get(name, USUAL_PATIENCE if is_usual else timedelta())
        sent = self._sent_at(message.content) if message and is_live else None
        return Feed(
            *("sender", name, self._health(heard, patience, expected_since=self._began), heard),
            lag_seconds=max((heard - sent).total_seconds(), 0) if heard and sent else None,
            backlog=backlog,
            silent_after_seconds=patience.total_seconds() or None,
            is_configured=is_configured,
        )

    def _names_heard(self) -> Iterator[str]:
        """One step down the index for each, where DISTINCT would read every message."""
        name = ""
        for _ in range(MAX_SENDERS):
            if not (name := self._session.exec(select(func.min(Message.sender)).where(Message.sender > name)).one()):
                return
            yield name

    def _sent_at(self, content: bytes) -> datetime | None:
        header = read_header(content)
        fields = header.line.split(header.line[3:4] or b"|")
        zone = ZoneInfo(self._settings.for_sender(header).time_zone or "UTC")
        return instant(moment(fields[6].decode("latin-1"), zone).utc) if fields[6:] else None

    def _health(self, heard: datetime | None, patience: timedelta, expected_since: datetime) -> Health:
        if patience and self._now - (heard or expected_since) > patience:
            return "silent"
        return "ok" if heard else "unheard"
