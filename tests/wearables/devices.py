"""Short ways to give a chart readings, and to read them back as a skill would."""

from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from connectors.wearables.archives import members_of
from connectors.wearables.exports import reader_for
from fhir_mapping.errors import ChartgateError
from fhir_mapping.wearables.samples import Measurement, NotCharted, Setting, moment_of
from gateway.access.policy import Principal
from gateway.agents.services.wearables import StoredWearables
from gateway.store.directory import find_chart, find_record
from gateway.sync.wearables.importing import WearableImport
from gateway.sync.wearables.readings import ReadingIntake
from tests.samples import OPERATOR, patient

NEW_YORK = ZoneInfo("America/New_York")
SETTING = Setting(datetime(2026, 3, 2, 12, tzinfo=UTC), NEW_YORK, NEW_YORK)
MORNING = datetime(2026, 3, 1, 8, tzinfo=NEW_YORK)
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
BEA_INTO_ADA = patient(
    "bea", "1002", family="Reed", link=[{"type": "replaced-by", "other": {"reference": "Patient/ada"}}]
)
EXPORTS = Path(__file__).parent / "exports"


def read(file, **told):
    """The readings as `(metric, UTC time, value)`, the types not charted, and the problems."""
    (member,), items = members_of(file, ExitStack()), []
    with member.opened() as stream:
        try:
            items.extend(reader_for(member, was_named=True)(stream, file.name, SETTING._replace(**told)))
        except ChartgateError as error:
            items.append(error)
    found = (item for item in items if isinstance(item, Measurement))
    return SimpleNamespace(
        readings=[
            (each.metric, f"{moment_of(each.sample.start):%m-%d %H:%M}", str(each.sample.value)) for each in found
        ],
        not_charted=[item.type for item in items if isinstance(item, NotCharted)],
        problems=[str(item) for item in items if isinstance(item, ChartgateError)],
    )


def import_exports(store, *paths, who="ada", **told):
    intake, notices = ReadingIntake(store, OPERATOR, find_record(store, who), is_live=False), []
    job = WearableImport(intake, intake.setting()._replace(**told), notices.append)
    tallies = list(job.steps(list(paths)))
    assert job.done == job.size
    return SimpleNamespace(
        counts=(sum(tally.changed for tally in tallies), sum(tally.unchanged for tally in tallies)),
        problems=[str(problem) for tally in tallies for problem in tally.problems],
        not_charted=intake.not_charted,
        notices=notices,
    )


def measured(value, minute=0, metric="heart_rate", lasting=0, device="Watch", unit="", poor=False, since=MORNING):
    start = since + timedelta(minutes=minute)
    return SETTING.measure(metric, str(value), unit, (start, start + timedelta(minutes=lasting)), device, poor)


def wear(store, *measurements, who="ada"):
    return ReadingIntake(store, OPERATOR, find_record(store, who), is_live=True).take(measurements).changed


def connector(store, who="ada", role="assistant"):
    chart = find_chart(store, who)
    return StoredWearables(store, Principal(role, role, chart), chart, None)


def readings(store, metric="heart_rate", who="ada"):
    return [str(reading.value) for reading in connector(store, who).readings(metric, LONG_AGO)]


def days(store, metric="heart_rate", who="ada"):
    return connector(store, who).daily(metric, date.min)
