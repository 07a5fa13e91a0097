"""Where a page could be filed: in which EHR, and on which encounter."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, select

from connectors.fhir.profiles import PROFILES
from fhir_mapping.errors import ChartgateError
from fhir_mapping.placement import RETRACTED
from gateway.store.charts import ChartReader
from gateway.store.records import record_id
from gateway.store.store import Store
from gateway.store.tables import Version
from gateway.sync.pull.marks import Marks
from gateway.sync.push.destinations import targets_of

VISITS_OFFERED = 10


@dataclass(frozen=True)
class Visit:
    id: str
    at: str
    label: str


@dataclass(frozen=True)
class Target:
    """An EHR that a page could be filed in."""

    id: str
    name: str
    needs_encounter: bool
    takes_visit_number: bool
    encounters: list[Visit]
    """The latest."""


def filing_targets(store: Store, chart: ChartReader, document: str) -> list[Target]:
    targets = []
    for name, patient in targets_of(store.settings, chart, document):
        is_over_mllp = name in store.settings.destinations
        is_fhir_note = document == "drafts" and not is_over_mllp
        visits = [Visit(v.id, v.at, v.label) for v in _visits(chart, name, patient, VISITS_OFFERED * is_fhir_note)]
        targets.append(
            Target(f"{name}/{patient}", name, is_fhir_note and _needs_encounter(store, name), is_over_mllp, visits)
        )
    return targets


def confirmed_encounter(store: Store, chart: ChartReader, target: str, patient: str, named: str | None) -> str:
    """The encounter is never guessed. For an MLLP destination it is a visit number, which we cannot check."""
    if target in store.settings.destinations:
        return named or ""
    visits = _visits(chart, target, patient)
    if named and (id := named.removeprefix("Encounter/")) in (visit.id for visit in visits):
        return id
    if named or _needs_encounter(store, target):
        latest = "; ".join(f"{visit.id} ({visit.at[:10]}, {visit.label})" for visit in visits[:3]) or "it has none"
        cause = (
            "that is not one of this patient's encounters" if named else "a note is filed there only on an encounter"
        )
        raise ChartgateError(target, cause, f"confirm one with --encounter. The latest: {latest}")
    return ""


def _visits(chart: ChartReader, target: str, patient: str, limit: int | None = None) -> Sequence[Version]:
    query = select(Version).filter_by(record=record_id(target, patient), current=True, document="encounters")
    query = query.where(Version.section != RETRACTED).order_by(col(Version.at).desc())
    return chart.session.exec(query.limit(limit)).all()


def _needs_encounter(store: Store, target: str) -> bool:
    return PROFILES[Marks(store, target).get("profile") or "standard"].notes.needs_encounter
