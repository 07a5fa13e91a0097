"""Typed look-ups by code and date, for callers that know exactly what they want."""

from collections.abc import Collection
from datetime import datetime

from sqlmodel import col

from fhir_mapping.placement import RETRACTED, SERIES_DOCUMENTS
from fhir_mapping.times import stamp
from gateway.store.charts import ChartReader
from gateway.store.tables import Version


def results_by_code(
    chart: ChartReader,
    loinc: Collection[str],
    *,
    since: datetime | None = None,
    before: datetime | None = None,
    dated: bool = False,
    limit: int | None = None,
) -> list[Version]:
    """Observations with any of these codes, newest first. Retracted ones are left out, as are undated from a period."""
    return chart.versions(
        col(Version.document).in_(SERIES_DOCUMENTS),
        *([Version.at != ""] if dated or before else []),
        *([Version.at >= stamp(since)] if since else []),
        *([Version.at < stamp(before)] if before else []),
        section=set(loinc) - {RETRACTED},
        limit=limit,
    )
