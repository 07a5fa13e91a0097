"""The pharmacy connector, on the worker's side."""

from collections.abc import Callable
from datetime import datetime

from connectors.contracts import (
    Citation,
    Dispense,
    Dose,
    MedicationOrder,
)
from connectors.from_fhir.pharmacy import dispense, dose, medication_order
from fhir_mapping.exact_json import Json, decode
from fhir_mapping.pages.values import Resolve
from fhir_mapping.times import stamp
from gateway.agents.services.service import RefreshableService
from gateway.store.tables import Version
from gateway.store.versions import citation_of


class StoredPharmacy(RefreshableService):
    def current_orders(self) -> list[MedicationOrder]:
        return self._typed("current", medication_order)

    def dispenses(self, since: datetime) -> list[Dispense]:
        return self._typed("dispenses", dispense, stamp(since))

    def doses(self, since: datetime) -> list[Dose]:
        return self._typed("administrations", dose, stamp(since))

    def _typed[T](self, section: str, read: Callable[[Json, Citation, Resolve], T | None], since: str = "") -> list[T]:
        with self._read("medications", page=section) as chart:
            versions = chart.versions(Version.at >= since, document="medications", section=section)
            typed = (read(decode(v.content), citation_of(v), chart.resolver(v.source)) for v in versions)
            return [each for each in typed if each is not None]
