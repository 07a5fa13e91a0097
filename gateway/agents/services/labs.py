"""The lab connector, on the worker's side. It reads the synced record, so all evidence is stored."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec.structs import astuple
from sqlmodel import col, select

from connectors.contracts import (
    Circumstance,
    Citation,
    LabArrival,
    LabResult,
    Measurement,
)
from connectors.from_fhir.labs import circumstance, lab_result, was_done
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.placement import RETRACTED, SERIES_DOCUMENTS, has_ended
from fhir_mapping.times import stamp
from gateway.agents.services.service import RefreshableService
from gateway.memory.lookups import results_by_code
from gateway.store.charts import ChartReader
from gateway.store.tables import Version
from gateway.store.versions import citation_of
from skills.alerts.policy import CLOCK_ERROR
from skills.arithmetic.limits import ANALYTES

MOST_RESULTS = 5000
RECENT_PROCEDURES = timedelta(weeks=2)


class StoredLabs(RefreshableService):
    def arrival(self) -> LabArrival:
        at, results = datetime.fromisoformat(self._cause.at), []
        restated: tuple[Citation, ...] = ()
        if self._cause.document in SERIES_DOCUMENTS:
            with self._read(self._cause.document, page="new results") as chart:
                written = chart.session.exec(select(Version).filter_by(event=self._cause.id)).all()
                # What has been corrected since is judged as it stands now.
                results = self._results(v if v.current else chart.current_of(citation_of(v)) for v in written)
                restated = tuple(result.citation for result in results if self._was_known(chart, result))
        return LabArrival(tuple(results), at, self._cause.action == "receive", restated)

    def _was_known(self, chart: ChartReader, result: LabResult) -> bool:
        source, type, id, version = astuple(result.citation)
        query = select(Version).where(Version.number < version).filter_by(source=source, type=type, id=id, late=False)
        earlier = self._results(chart.session.exec(query).all()) if version > 1 else []
        return any((each.reported, each.flags) == (result.reported, result.flags) for each in earlier)

    def latest(self, loinc: tuple[str, ...], count: int) -> list[LabResult]:
        with self._read("labs", page=", ".join(loinc)) as chart:
            return self._results(results_by_code(chart, loinc, limit=min(max(count, 0), MOST_RESULTS)))

    def measurements(self, analytes: tuple[str, ...], since: datetime) -> list[Measurement]:
        wanted = [analyte for key, analyte in self._store.tables[ANALYTES].items() if key in analytes]
        loinc = {code for analyte in wanted for code in analyte.loinc | analyte.panels}
        with self._read("labs", page=", ".join(analytes)) as chart:
            before = self._store.clock() + CLOCK_ERROR
            results = self._results(results_by_code(chart, loinc, since=since, before=before, limit=MOST_RESULTS))
        return [each for result in results for each in result.measurements if each.analyte in analytes]

    def standing(self, citations: tuple[Citation, ...]) -> list[LabResult]:
        with self._read("labs", page="cited results") as chart:
            return self._results(map(chart.current_of, citations))

    def circumstances(self) -> list[Circumstance]:
        is_recent = Version.at >= stamp(self._store.clock() - RECENT_PROCEDURES), Version.section != RETRACTED
        with self._read("problems", page="current, with goals, orders and recent procedures") as chart:
            versions = [
                *chart.versions(document="problems", section="current"),
                *chart.versions(col(Version.section).in_(("goals", "orders")), document="care"),
                *chart.versions(*is_recent, document="procedures"),
            ]
            found = [(decode(version.content), citation_of(version)) for version in versions]
        return [circumstance(resource, citation) for resource, citation in found if _holds(resource)]

    def _results(self, versions: Iterable[Version | None]) -> list[LabResult]:
        standing = (v for v in versions if v and v.document in SERIES_DOCUMENTS and v.section != RETRACTED)
        observations = ((decode(version.content), citation_of(version)) for version in standing)
        return [lab_result(each, cited, self._store.tables[ANALYTES]) for each, cited in observations if was_done(each)]


def _holds(resource: Json) -> bool:
    if resource["resourceType"] == "Procedure":
        return resource.get("status") in ("completed", "in-progress")
    return not has_ended(resource) and resource.get("lifecycleStatus", "active") in ("active", "accepted")
