"""Prometheus metrics. No label is ever something that a message or a server said."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlmodel import Session, col, func, select

from fhir_mapping.times import stamp
from gateway.access.roles import QUEUES
from gateway.operations.backlogs import backlogs
from gateway.operations.feeds import Feed, feeds
from gateway.store.database import StoreUnavailable
from gateway.store.processes import GATEWAY_JOB, count_by_job
from gateway.store.store import Store
from gateway.store.tables import Run, TechnicalAlert
from gateway.store.tables.operations import IS_EMERGENCY, USED_A_MODEL

LATENCY_WINDOW = timedelta(hours=1)


def exposition(store: Store) -> bytes:
    """This process's own metrics, then those of the whole store."""
    return generate_latest(REGISTRY) + generate_latest(_StoreMetrics(store))


class _StoreMetrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterable[Metric]:
        try:
            with self._store.database.snapshot() as session:
                metrics = [*_of_work(session, self._store.clock()), *_of_feeds(feeds(self._store), self._store.clock())]
        except StoreUnavailable:
            metrics = []
        is_up = bool(metrics) and self._store.is_writable
        return [GaugeMetricFamily("chartgate_store_up", "Whether this gateway can read and write it.", is_up), *metrics]


def _of_work(session: Session, now: datetime) -> Iterator[Metric]:
    waiting, processes = backlogs(session, now), count_by_job(session, now)
    yield _gauge("backlog", "What waits.", "of", {name: each.count for name, each in waiting.items()})
    ages = {name: each.oldest_seconds for name, each in waiting.items()}
    yield _gauge("backlog_age_seconds", "How long the oldest has waited.", "of", ages)
    yield _gauge(
        "processes", "Gateways, and workers by queue.", "of", {j: processes[j] for j in (GATEWAY_JOB, *QUEUES)}
    )
    latencies = _emergency_latencies(session, now)
    yield _gauge("emergency_latency_seconds", "From commit to escalation, in the last hour.", "quantile", latencies)
    tokens = CounterMetricFamily("chartgate_model_tokens", "Tokens that runs have used.", labels=["role"])
    for role, total in session.exec(select(Run.role, func.sum(Run.tokens)).where(USED_A_MODEL).group_by(Run.role)):
        tokens.add_metric([role], total)
    yield tokens
    alerts = GaugeMetricFamily("chartgate_technical_alert", "One for each that is open.", labels=["kind", "subject"])
    for alert in session.exec(select(TechnicalAlert)):
        alerts.add_metric([alert.kind, alert.subject], 1)
    yield alerts


def _emergency_latencies(session: Session, now: datetime) -> dict[str, float]:
    recent = select(Run.created_at, Run.finished_at).where(IS_EMERGENCY, Run.finished_at > stamp(now - LATENCY_WINDOW))
    spans = (map(datetime.fromisoformat, span) for span in session.exec(recent.where(col(Run.state) + "" == "done")))
    seconds = sorted((end - start).total_seconds() for start, end in spans)
    return {str(q): seconds[min(int(q * len(seconds)), len(seconds) - 1)] for q in (0.5, 0.99, 1) if seconds}


def _of_feeds(all_feeds: list[Feed], now: datetime) -> Iterator[Metric]:
    """Senders that the settings do not name share a label, which shows the worst of them."""
    lag, quiet, backlog = defaultdict[str, float](float), defaultdict[str, float](float), defaultdict[str, float](float)
    for feed in all_feeds:
        backlog[feed.label] += feed.backlog
        if feed.lag_seconds is not None:
            lag[feed.label] = max(lag[feed.label], feed.lag_seconds)
        if feed.last_heard and (feed.is_configured or feed.silent_after_seconds):
            quiet[feed.label] = max(quiet[feed.label], (now - feed.last_heard).total_seconds())
    yield _gauge("feed_lag_seconds", "How far behind a source or sender the charts are.", "feed", lag)
    yield _gauge("feed_silence_seconds", "How long since it was last heard from.", "feed", quiet)
    yield _gauge("feed_backlog", "Its held and failed messages, or its waiting pulls.", "feed", backlog)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"chartgate_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
