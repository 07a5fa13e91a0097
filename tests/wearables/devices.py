"""Short ways to give a chart readings, and to read them back as a skill would."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from fhir_mapping.wearables.samples import Setting
from gateway.access.policy import Principal
from gateway.agents.wearable_service import StoredWearables
from gateway.store.directory import find_chart, find_record
from gateway.sync.wearables.readings import ReadingIntake
from tests.samples import OPERATOR

NEW_YORK = ZoneInfo("America/New_York")
SETTING = Setting(datetime(2026, 3, 2, 12, tzinfo=UTC), NEW_YORK, NEW_YORK)
MORNING = datetime(2026, 3, 1, 8, tzinfo=NEW_YORK)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def measured(value, minute=0, metric="heart_rate", lasting=0, device="Watch", unit="", poor=False, since=MORNING):
    start = since + timedelta(minutes=minute)
    return SETTING.measure(metric, str(value), unit, (start, start + timedelta(minutes=lasting)), device, poor)


def wear(store, *measurements, who="ada"):
    return ReadingIntake(store, OPERATOR, find_record(store, who).id, NEW_YORK, is_live=True).commit(measurements)


def connector(store, who="ada", role="assistant"):
    chart = find_chart(store, who)
    return StoredWearables(store, Principal(role, role, chart), chart, None)


def readings(store, metric="heart_rate", who="ada"):
    return [str(reading.value) for reading in connector(store, who).readings(metric, LONG_AGO)]


def days(store, metric="heart_rate", who="ada"):
    return connector(store, who).daily(metric, date.min)
