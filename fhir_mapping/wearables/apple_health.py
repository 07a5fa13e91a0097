"""Apple Health's export.xml, read as it streams by."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from xml.parsers import expat

from fhir_mapping.errors import ChartgateError
from fhir_mapping.times import dates_conflict
from fhir_mapping.wearables.metrics import BadReading, Metric
from fhir_mapping.wearables.samples import Item, NotCharted, Setting, Span

ROOT = b"<HealthData"

_METRIC_OF_NAME: dict[str, Metric] = {
    "HeartRate": "heart_rate",
    "RestingHeartRate": "resting_heart_rate",
    "HeartRateVariabilitySDNN": "heart_rate_variability",
    "RespiratoryRate": "respiratory_rate",
    "OxygenSaturation": "oxygen_saturation",
    "BloodPressureSystolic": "systolic_pressure",
    "BloodPressureDiastolic": "diastolic_pressure",
    "BodyTemperature": "temperature",
    "BodyMass": "weight",
    "BloodGlucose": "glucose",
    "StepCount": "steps",
}
_METRIC_OF_TYPE = {f"HKQuantityTypeIdentifier{name}": metric for name, metric in _METRIC_OF_NAME.items()}
_SLEEP, _ASLEEP = "HKCategoryTypeIdentifierSleepAnalysis", "HKCategoryValueSleepAnalysisAsleep"
_OTHER_RECORDS = {"Workout", "ActivitySummary", "ClinicalRecord", "Audiogram", "VisionPrescription"}

# What the parser would otherwise keep in memory without limit.
_MAX_DEPTH, _MAX_NAMES, _MAX_TAG_BYTES = 32, 1_000, 4 * 2**20

Attributes = dict[str, str]


def read_export(chunks: Iterable[bytes], where: str, setting: Setting) -> Iterator[Item]:
    """The first chunk must reach the root element.

    The parser never sees what precedes it. So no entity can be declared, let alone expanded or fetched,
    and the malformed DTD that iOS 16 writes does no harm.
    """
    rest = iter(chunks)
    prologue, root, start = next(rest, b"").partition(ROOT)
    export = _Export(where, setting)
    export.feed(b"\n" * prologue.count(b"\n"))
    for chunk in chain([root + start], rest, [b""]):
        try:
            export.feed(chunk, is_last=not chunk)
        finally:
            yield from export.items
            export.items.clear()


class _Export:
    def __init__(self, where: str, setting: Setting) -> None:
        self.items: list[Item] = []
        self._where = where
        self._setting = setting
        self._depth = self._fed = 0
        self._names: dict[str, str] = {}
        self._parser = expat.ParserCreate(intern=self._names)
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end

    def feed(self, chunk: bytes, is_last: bool = False) -> None:
        try:
            # iOS lets this character into its exports, although XML forbids it.
            self._parser.Parse(chunk.replace(b"\x0b", b" "), is_last)
        except expat.ExpatError as error:
            raise self._stop(f"the XML is damaged ({expat.ErrorString(error.code)})") from None
        self._fed += len(chunk)
        if self._fed - self._parser.CurrentByteIndex > _MAX_TAG_BYTES or len(self._names) > _MAX_NAMES:
            raise self._stop(f"a tag of over {_MAX_TAG_BYTES >> 20} MiB, or over {_MAX_NAMES:,} different names")

    def _start(self, name: str, attributes: Attributes) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise self._stop(f"elements are nested over {_MAX_DEPTH} deep")
        # A Correlation repeats its Records. They are charted once, like anything else that comes twice.
        if name == "Record":
            self.items.append(self._item(attributes))
        elif name in _OTHER_RECORDS:
            self.items.append(NotCharted(name))
        elif name == "Me":
            self._check_owner(attributes.get("HKCharacteristicTypeIdentifierDateOfBirth", ""))

    def _end(self, _: str) -> None:
        self._depth -= 1

    def _item(self, record: Attributes) -> Item:
        try:
            return _read_record(record, self._setting)
        except KeyError as missing:
            return ChartgateError(self._place(), f"the Record has no {missing.args[0]}")
        except BadReading as problem:
            return ChartgateError(self._place(), str(problem))

    def _check_owner(self, born: str) -> None:
        if dates_conflict(born, self._setting.birth_date):
            cause = f"this export is of someone born on {born[:10]}, and the chart says {self._setting.birth_date}"
            raise ChartgateError(self._place(), cause, "name the right patient, or correct the date in Health")

    def _stop(self, cause: str) -> ChartgateError:
        return ChartgateError(self._place(), f"{cause}; the rest of the file was not read")

    def _place(self) -> str:
        return f"{self._where}, line {self._parser.CurrentLineNumber}"


def _read_record(record: Attributes, setting: Setting) -> Item:
    kind, device = record["type"], record.get("sourceName", "")
    if metric := _METRIC_OF_TYPE.get(kind):
        number, unit = record["value"], record["unit"]
        # HealthKit's percent runs from 0 to 1, though some apps write 97 all the same.
        is_fraction = unit == "%" and number.partition(".")[0] in ("0", "1")
        return setting.measure(metric, number, "fraction" if is_fraction else unit, _span(record), device)
    if kind != _SLEEP:
        return NotCharted(kind.rpartition("Identifier")[2])
    if not record["value"].startswith(_ASLEEP):
        return NotCharted("SleepAnalysis (awake or in bed)")
    start, end = span = _span(record)
    return setting.measure("sleep", str(end.timestamp() - start.timestamp()), "s", span, device)


def _span(record: Attributes) -> Span:
    start, end = record["startDate"], record["endDate"]
    try:
        return datetime.fromisoformat(start), datetime.fromisoformat(end)
    except ValueError:
        raise BadReading(f"{start[:40]!r} to {end[:40]!r} is not a span of time") from None
