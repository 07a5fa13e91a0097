"""Which records are the same person. A wrong merge is worse than two charts."""

from collections.abc import Collection

from fhir_mapping.patients import Person
from fhir_mapping.placement import PATIENT_SOURCE
from fhir_mapping.references import conditional
from fhir_mapping.times import dates_conflict
from gateway.store.records import V2_SOURCE, PatientRecord, record_id
from gateway.sync.charting import Charting

# A resource may name its patient by a search. Until that finds someone, the search itself has a record.
_SEARCH = "Patient?identifier="


def join_by_numbers(charting: Charting, record: PatientRecord, person: Person) -> None:
    """Put a FHIR patient into the one other chart that has the same record number, if nothing speaks against it."""
    records = charting.records
    _adopt_searches(charting, record, person)
    numbers = {(system, value): kind for system, value, kind in person.identifiers if kind != "other"}
    records.load_numbers(numbers)
    charts = {
        holder.chart
        for number, kind in numbers.items()
        for holder, holder_kind in records.holders(number)
        # One side at least must vouch that this is a record number, as PID-3 does by its place.
        if holder_kind != "other" and ("record" in (kind, holder_kind) or holder.source == V2_SOURCE)
    } - {record.chart}
    if len(charts) != 1:
        return
    chart = charts.pop()
    ours, theirs = records.in_chart(record.chart), records.in_chart(chart)
    is_alone = all(member.source in (record.source, PATIENT_SOURCE) for member in ours)
    is_other_person = any(dates_conflict(record.birth_date, member.birth_date) for member in theirs)
    if is_alone and not is_other_person and not shared_fhir_sources(ours, theirs):
        records.link(charting.principal, ours, chart, "number")


def shared_fhir_sources(ours: Collection[PatientRecord], theirs: Collection[PatientRecord]) -> set[str]:
    """Two Patient ids of one FHIR source are two people until that source says otherwise."""
    return ({record.source for record in ours} & {record.source for record in theirs}) - {V2_SOURCE, PATIENT_SOURCE}


def find_referenced_patient(charting: Charting, record: PatientRecord) -> None:
    if record.patient.startswith(_SEARCH) and record.chart == record.id:
        system, _, value = record.patient.removeprefix(_SEARCH).partition("|")
        found = [holder for holder, _ in charting.records.holders((system, value)) if holder.source == record.source]
        if len(found) == 1:
            charting.records.link(charting.principal, charting.records.in_chart(record.chart), found[0].chart, "number")


def _adopt_searches(charting: Charting, record: PatientRecord, person: Person) -> None:
    searches = [conditional("Patient", identifier._asdict()) for identifier in person.identifiers]
    ids = [record_id(record.source, search) for search in searches]
    charting.records.load(ids)
    for search in filter(None, map(charting.records.get, ids)):
        find_referenced_patient(charting, search)
