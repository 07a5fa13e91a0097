"""A FHIR MedicationRequest or MedicationStatement as the pharmacy contract's typed order."""

from connectors.contracts import Citation, MedicationOrder
from fhir_mapping.exact_json import Json
from fhir_mapping.pages.lines import resource_name
from fhir_mapping.pages.values import Resolve, Wording
from fhir_mapping.placement import time_of
from fhir_mapping.times import instant
from fhir_mapping.wording import one_line


def medication_order(order: Json, citation: Citation, resolve: Resolve) -> MedicationOrder:
    drug = one_line(resource_name(order, Wording(order, resolve)))
    return MedicationOrder(citation, drug, ordered=instant(time_of(order)))
