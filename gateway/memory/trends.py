"""Labs and vitals as numbers over time, with the bands that they are read against."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Literal

from connectors.contracts import Analyte, Demographics
from fhir_mapping.errors import NotFound
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.pages.model import Citation, Line, Measure
from fhir_mapping.pages.panels import panel_of, series_name
from fhir_mapping.pages.results import flag_of
from fhir_mapping.times import instant, stamp, years_between
from fhir_mapping.wording import one_line
from gateway.access.policy import Principal
from gateway.memory.lookups import results_by_code
from gateway.memory.medication_changes import MedicationChange, medication_changes
from gateway.memory.pages.listings import lines_of
from gateway.store.charts import ChartReader
from gateway.store.store import Store
from gateway.store.tables import Version
from skills.arithmetic.limits import ANALYTES, CRITICAL_LIMITS, Limits
from skills.arithmetic.news2 import NEWS2, Bands
from skills.tables import Tables

MOST_RESULTS = 100
RESULTS_AT_A_GLANCE = 20
MOST_MEASURES = 2

_LARGEST = 1e15
_VITALS = "Vital signs"
# The precision of each scale. Saturation's depends on the patient, and a systolic pressure of 200 scores 0.
_NEWS2_STEPS = {"heart_rate": Decimal(1), "respiratory_rate": Decimal(1), "temperature": Decimal("0.1")}
_AT_A_GLANCE = (
    "potassium",
    "creatinine",
    "systolic_pressure",
    "heart_rate",
    "hba1c",
    "haemoglobin",
    "glucose",
    "weight",
)


@dataclass(frozen=True)
class Test:
    panel: str
    code: str
    name: str
    results: int
    last: str


@dataclass(frozen=True)
class Result:
    at: str
    time: str
    """As the source gave it, which may be just a day or a year."""
    text: str
    numbers: list[float]
    """Two for a blood pressure. Empty for a result in words, in part or in another unit, which is not plotted."""
    is_bound: bool
    """As in `>60`."""
    is_critical: bool
    """By the table of critical limits, for the patient's age at the time."""
    flag: str
    reference: str
    citation: Citation


@dataclass(frozen=True)
class Band:
    kind: Literal["reference", "critical"]
    """Values lie within a reference band, and are critical outside a critical one."""
    low: float | None
    high: float | None
    label: str


@dataclass(frozen=True)
class Trend:
    code: str
    name: str
    unit: str
    results: list[Result]
    """Oldest first."""
    is_cut_short: bool
    bands: list[Band]
    medication_changes: list[MedicationChange]


def list_tests(store: Store, principal: Principal, chart_id: str) -> list[Test]:
    with store.read_chart(principal, chart_id, "labs", page="tests") as chart:
        tests = [test for document in ("vitals", "labs") for test in _tests(chart, document)]
    return sorted(tests, key=lambda test: (test.panel != _VITALS, test.panel, test.name.casefold()))


def trend(store: Store, principal: Principal, chart_id: str, code: str, days: int | None = None) -> Trend:
    """`days` are counted back from the latest result."""
    with store.read_chart(principal, chart_id, "labs", page=f"trend of {code}") as chart:
        versions = results_by_code(chart, [one_line(code)], dated=True, limit=MOST_RESULTS + 1)
        if not versions:
            raise NotFound(code, "the chart has no dated result of this test")
        if days and (last := datetime.fromisoformat(versions[0].at)).toordinal() > days:
            versions = [each for each in versions if each.at >= stamp(last - timedelta(days=days))]
        changes = medication_changes(chart, since=versions[:MOST_RESULTS][-1].at)
        return _trend(store.tables, chart, versions, MOST_RESULTS, changes)


def trends_at_a_glance(store: Store, principal: Principal, chart_id: str, count: int) -> list[Trend]:
    analytes = [store.tables[ANALYTES][name] for name in _AT_A_GLANCE]
    with store.read_chart(principal, chart_id, "labs", page="trends") as chart:
        trends: list[Trend] = []
        for analyte in analytes:
            codes = analyte.loinc | analyte.panels
            if len(trends) < count and (found := results_by_code(chart, codes, dated=True, limit=RESULTS_AT_A_GLANCE)):
                versions = [each for each in found if each.section == found[0].section]
                trends.append(_trend(store.tables, chart, versions, RESULTS_AT_A_GLANCE, []))
        return trends


def usual_test(tables: Tables, tests: list[Test]) -> str:
    """The code of the one to show first. Empty if there are none."""
    analytes = (tables[ANALYTES][name] for name in _AT_A_GLANCE)
    usual = (test.code for analyte in analytes for test in tests if test.code in analyte.loinc | analyte.panels)
    return next(usual, tests[0].code if tests else "")


def _tests(chart: ChartReader, document: str) -> Iterator[Test]:
    newest = chart.newest(document)
    for section in chart.standing(document):
        if section.last:
            name = series_name(newest[section.name][0].label, section.name, "")
            yield Test(
                _VITALS if document == "vitals" else panel_of(name), section.name, name, section.size, section.last
            )


def _trend(
    tables: Tables, chart: ChartReader, found: list[Version], limit: int, changes: list[MedicationChange]
) -> Trend:
    versions = found[:limit]
    lines = lines_of(chart, versions)
    unit = next((measure.unit for line in lines for measure in _measures(line)), "")
    width = max(len(_numbers(line, unit)) for line in lines)
    results = [
        _result(version, line, _numbers(line, unit, width), _is_critical(tables, chart, version, line))
        for version, line in zip(versions, lines, strict=True)
    ]
    plotted = (decode(version.content) for version, result in zip(versions, results, strict=True) if result.numbers)
    bands = [*_source_band(plotted)] or [*_news2_band(tables, chart, versions[0], unit)]
    bands += _critical_band(tables, chart, versions[0], unit)
    name = lines[0].fact.name if lines[0].fact else versions[0].label
    return Trend(versions[0].section, name, unit, results[::-1], len(found) > limit, bands, changes)


def _measures(line: Line) -> list[Measure]:
    measures = line.fact.measures if line.fact and len(line.fact.measures) <= MOST_MEASURES else ()
    return [each for each in measures if each.number is not None and abs(each.number) < _LARGEST]


def _numbers(line: Line, unit: str, width: int = 0) -> list[float]:
    """Half of a blood pressure has none, since it could be drawn on the other half's line."""
    measures = [each for each in _measures(line) if each.unit == unit]
    is_part = 0 < len(measures) < width and measures[0].name
    return [] if is_part else [each.number for each in measures if each.number is not None]


def _is_critical(tables: Tables, chart: ChartReader, version: Version, line: Line) -> bool:
    analyte, limits = _limits(tables, chart, version)
    if not (analyte and limits and (measures := _measures(line))):
        return False
    value = analyte.convert(Decimal(str(measures[0].number)), measures[0].unit)
    comparator = next((each for each in ("<=", ">=", "<", ">") if measures[0].text.startswith(each)), "")
    return value is not None and limits.breach(value, comparator, analyte) is not None


def _result(version: Version, line: Line, numbers: list[float], is_critical: bool) -> Result:
    _, text, reference, flag, _ = line.cells or ("", line.text, "", "", "")
    time, is_bound = line.fact.time if line.fact and line.fact.time else version.at, text.startswith(("<", ">"))
    return Result(version.at, time, text, numbers, is_bound, is_critical, flag, reference, line.cites[0])


def _source_band(newest_first: Iterator[Json]) -> Iterator[Band]:
    """Only a plain range in the result's own unit. Several, or one of a stated kind, may be for other people."""
    for result in newest_first:
        match result:
            case {"referenceRange": [dict(span)]} if _is_judged_by_range(result):
                low, high = (_number(span.get(side, {}).get("value")) for side in ("low", "high"))
                yield Band("reference", low, high, "Latest reference range")
                return


def _is_judged_by_range(result: Json) -> bool:
    return bool(flag_of({name: result[name] for name in ("valueQuantity", "referenceRange") if name in result}))


def _news2_band(tables: Tables, chart: ChartReader, latest: Version, unit: str) -> Iterator[Band]:
    name, analyte = _analyte(tables, latest.section)
    age = _age(chart, latest).age_years
    if analyte and name in _NEWS2_STEPS and age is not None and age >= tables[NEWS2].from_years:
        scale: Bands = getattr(tables[NEWS2], name)
        for points, (above, up_to) in zip(scale.points[1:], pairwise(scale.edges), strict=False):
            low, high = (_in_unit(analyte, edge, analyte.unit, unit) for edge in (above + _NEWS2_STEPS[name], up_to))
            if not points and low is not None:
                yield Band("reference", low, high, "Scores 0 in NEWS2")


def _critical_band(tables: Tables, chart: ChartReader, latest: Version, unit: str) -> Iterator[Band]:
    analyte, limits = _limits(tables, chart, latest)
    if analyte and limits:
        edges = limits.below or limits.at_or_below, limits.above or limits.at_or_above
        low, high = (edge and _in_unit(analyte, edge, limits.unit or analyte.unit, unit) for edge in edges)
        if low or high:
            yield Band("critical", _number(low), _number(high), "Critical limits")


def _limits(tables: Tables, chart: ChartReader, result: Version) -> tuple[Analyte | None, Limits | None]:
    name, analyte = _analyte(tables, result.section)
    limits = tables[CRITICAL_LIMITS].get(name)
    return analyte, limits.for_age(_age(chart, result)) if limits else None


def _analyte(tables: Tables, code: str) -> tuple[str, Analyte | None]:
    return next(((name, analyte) for name, analyte in tables[ANALYTES].items() if code in analyte.loinc), ("", None))


def _in_unit(analyte: Analyte, value: Decimal, given: str, wanted: str) -> float | None:
    usual, zero, one = analyte.convert(value, given), *(analyte.convert(Decimal(n), wanted) for n in (0, 1))
    return None if usual is None or zero is None or one is None else round(float((usual - zero) / (one - zero)), 2)


def _age(chart: ChartReader, result: Version) -> Demographics:
    """When the result was taken."""
    born = min(filter(None, (instant(record.birth_date) for record in chart.records)), default=None)
    at = datetime.fromisoformat(result.at)
    return (
        Demographics(years_between(born, at), False, age_days=(at - born).days) if born else Demographics(None, False)
    )


def _number(value: Decimal | float | None) -> float | None:
    return None if value is None else max(-_LARGEST, min(float(value), _LARGEST))
