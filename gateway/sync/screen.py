"""The cheap look at each commit that gives an event its priority. It lets through more than is raised, never less."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from typing import Any

from sqlalchemy import bindparam, func, select
from sqlmodel import col

from connectors.contracts import Citation, Demographics, LabArrival, LabResult, Measurement
from connectors.from_fhir.labs import lab_result, was_done
from fhir_mapping.exact_json import decode
from fhir_mapping.placement import PATIENT_SOURCE, RETRACTED, SERIES_DOCUMENTS, WEARABLES
from fhir_mapping.times import stamp
from fhir_mapping.wearables.samples import milliseconds_of
from fhir_mapping.wearables.stretches import Stretch
from gateway.store.pages import open_pages, past_pages, writing_of
from gateway.store.tables import Record, Version, table_of
from gateway.store.transaction import Transaction, Values
from skills.alerts.critical_results import CRITICAL_FLAGS, critical_results
from skills.alerts.early_warning import PARAMETERS, early_warning, fresh_vitals, score_of
from skills.alerts.policy import ALERTING, CLOCK_ERROR
from skills.alerts.wearables import WEARABLE_ALERTS
from skills.arithmetic.limits import ANALYTES, CRITICAL_LIMITS
from skills.circumstances import CIRCUMSTANCES
from skills.contract import Priority, most_urgent
from skills.entries import TreatmentChange
from skills.tables import Tables
from skills.team.specialties import SPECIALTIES
from skills.team.triage import LONGEST_VISIT

ADULT = Demographics(age_years=None, is_deceased=False)
# More than one, since the newest may be an artefact or about to be replaced.
NEWEST_OF_EACH_VITAL = 5
SCREENED = (*SERIES_DOCUMENTS, "encounters", "medications", WEARABLES)

_IN_CHART = col(Version.record).in_(select(col(Record.id)).where(col(Record.chart) == bindparam("chart")))
_PROBLEMS = select(col(Version.label)).where(_IN_CHART).filter_by(current=True, document="problems", section="current")


def screen(
    transaction: Transaction, chart: str, versions: list[Values], is_live: bool, least: Priority | None
) -> Priority | None:
    """None for what should wake nobody. The versions are all of one document, and `least` is what their sender asks."""
    current = [row for row in versions if row["current"]]
    match versions[0]["document"]:
        case "encounters":
            return _screen_visits(transaction, current)
        case "medications":
            return "routine" if _bears_on_treatment(transaction, chart, current, is_live) else None
        case "wearables":
            return "emergency" if least and any(_is_alarming(transaction, row) for row in current) else least
    return _screen_results(transaction, chart, current, is_live)


def _is_alarming(transaction: Transaction, stretch: Values) -> bool:
    """Whether one fresh reading is beyond a limit for emergencies. The agent judges whether it has lasted."""
    tables = transaction.tables
    limits = [
        e
        for e in tables[WEARABLE_ALERTS].limits.values()
        if (e.metric, e.priority) == (stretch["section"], "emergency")
    ]
    since = milliseconds_of(tables[ALERTING].vitals_fresh_since(transaction.moment))
    samples = Stretch.read(decode(stretch["content"])).samples() if limits else {}
    return any(limit.is_breached_by(each.value) for each in samples if each.start >= since for limit in limits)


def _screen_visits(transaction: Transaction, visits: list[Values]) -> Priority | None:
    since = stamp(transaction.moment - LONGEST_VISIT)
    if any(row["section"] == "emergency" and row["at"] >= since for row in visits):
        return "urgent"
    return "routine" if any(row["number"] > 1 for row in visits) else None


def _bears_on_treatment(transaction: Transaction, chart: str, entries: list[Values], is_live: bool) -> bool:
    """A new order, a patient's missed dose, or any order or dose that the care plan has reason to weigh."""
    since = stamp(transaction.moment - timedelta(days=transaction.tables[SPECIALTIES].fresh_days))
    doses = [row for row in entries if is_live and row["section"] == "administrations"]
    if any(row["section"] == "current" and row["at"] >= since for row in entries):
        return True
    if any(row["source"] == PATIENT_SOURCE and decode(row["content"])["status"] == "not-done" for row in doses):
        return True
    has_orders = any(row["section"] in ("current", "past", RETRACTED) for row in entries)
    planned = (
        [writing_of(page).entry for page in open_pages(transaction.session, chart, "plans")]
        if doses or has_orders
        else []
    )
    return any(has_orders or (isinstance(each, TreatmentChange) and each.held) for each in planned)


def _screen_results(transaction: Transaction, chart: str, current: list[Values], is_live: bool) -> Priority | None:
    """A normal laboratory result costs no query, unless it revises one."""
    now, tables = transaction.moment, transaction.tables
    horizon = stamp(now - timedelta(days=tables[ALERTING].oldest_specimen_days))
    recent = (row for row in current if row["section"] != RETRACTED and (row["at"] or horizon) >= horizon)
    arrival = LabArrival(tuple(_results(recent, tables)), now, is_live)
    if _may_complete_an_early_warning(transaction, chart, arrival):
        return "emergency"
    if priorities := _critical_at_any_age(arrival, tables):
        return most_urgent(*priorities)
    if _revises_an_alert(transaction, chart, current):
        return "urgent"
    since = stamp(now - timedelta(hours=tables[ALERTING].fresh_lab_hours))
    return "routine" if any(row["at"] >= since for row in current) else None


def _results(rows: Iterable[Mapping[Any, Any]], tables: Tables) -> Iterator[LabResult]:
    for row in rows:
        if was_done(observation := decode(row["content"])):
            citation = Citation(row["source"], row["type"], row["id"], row["number"])
            yield lab_result(observation, citation, tables[ANALYTES])


def _critical_at_any_age(arrival: LabArrival, tables: Tables) -> list[Priority]:
    """The patient's birth date may be in another record, or yet to come."""
    limits = tables[CRITICAL_LIMITS]
    judged = [limits[m.analyte] for result in arrival.results for m in result.measurements if m.analyte in limits]
    if not judged and all(CRITICAL_FLAGS.isdisjoint(result.flags) for result in arrival.results):
        return []
    ages = {band.from_days for each in judged for band in each.children.values()}
    patients = ADULT, *(Demographics(0, is_deceased=False, age_days=days) for days in ages)
    return [finding.priority for patient in patients for finding in critical_results(arrival, patient, tables)]


def _may_complete_an_early_warning(transaction: Transaction, chart: str, arrival: LabArrival) -> bool:
    tables = transaction.tables
    if not (arrived := fresh_vitals(arrival, tables)):
        return False
    has_saturation = any(each.analyte == "oxygen_saturation" for each in arrived)
    # On scale 2 even a normal saturation scores, if the patient is on oxygen.
    may_score = any(score_of([each], on_scale_2=False, tables=tables, now=arrival.at).total for each in arrived)
    if not (may_score or (has_saturation and _may_be_on_scale_2(transaction, chart))):
        return False
    news = {each.citation for each in arrived}
    replaced = {(citation.source, citation.id) for citation in news}
    charted = (m for m in _charted_vitals(transaction, chart) if (m.citation.source, m.citation.id) not in replaced)
    vitals = [*charted, *arrived]
    scores = (score_of(vitals, on_scale_2, tables, arrival.at) for on_scale_2 in (False, True))
    return any(early_warning(score, news, tables, arrival.at) for score in scores)


def _may_be_on_scale_2(transaction: Transaction, chart: str) -> bool:
    signs = transaction.tables[CIRCUMSTANCES]["hypercapnic_failure"]
    problems = transaction.execute(_PROBLEMS, {"chart": chart}).scalars().all()
    return bool(signs.codes) or any(map(signs.is_named_by, problems))


def _charted_vitals(transaction: Transaction, chart: str) -> list[Measurement]:
    tables, versions = transaction.tables, table_of(Version)
    codes = {code for key in PARAMETERS for code in tables[ANALYTES][key].loinc | tables[ANALYTES][key].panels}
    place = func.row_number().over(partition_by=versions.c.section, order_by=versions.c.at.desc()).label("place")
    fresh = select(versions, place).where(
        _IN_CHART,
        versions.c.current,
        versions.c.document.in_(SERIES_DOCUMENTS),
        versions.c.section.in_(codes),
        versions.c.at >= stamp(tables[ALERTING].vitals_fresh_since(transaction.moment)),
        versions.c.at < stamp(transaction.moment + CLOCK_ERROR),
    )
    ranked = fresh.subquery()
    rows = transaction.execute(
        select(ranked).where(ranked.c.place <= NEWEST_OF_EACH_VITAL), {"chart": chart}
    ).mappings()
    return [each for result in _results(rows, tables) for each in result.measurements]


def _revises_an_alert(transaction: Transaction, chart: str, versions: list[Values]) -> bool:
    if not (revised := {(row["source"], row["id"]) for row in versions if row["number"] > 1}):
        return False
    alerts = *open_pages(transaction.session, chart, "alerts"), *past_pages(transaction.session, chart, "alerts", "")
    findings = (each for page in alerts for each in writing_of(page).findings)
    return any((cite.source, cite.id) in revised for finding in findings for cite in finding.line.cites)
