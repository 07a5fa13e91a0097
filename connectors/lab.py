"""A FHIR Observation as the lab contract's typed result."""

from decimal import Decimal

from connectors.contracts import Citation, LabResult, Quantity
from fhir_mapping.exact_json import Json
from fhir_mapping.pages.values import Wording, time_text
from fhir_mapping.placement import label_of, time_of
from fhir_mapping.times import instant
from fhir_mapping.wording import LOINC, codes, one_line, short_name


def lab_result(observation: Json, citation: Citation) -> LabResult:
    words = Wording({}, resolve=lambda _: None)
    values = [words.value(value) for field, value in observation.items() if field.startswith("value")]
    return LabResult(
        citation=citation,
        name=short_name(one_line(label_of(observation))),
        loinc=tuple(codes(observation.get("code"), LOINC)),
        quantity=_quantity(observation.get("valueQuantity")),
        reported=one_line("; ".join(values)) or "no value",
        flags=tuple(codes(observation.get("interpretation"))),
        collected=instant(time_of(observation)),
        collected_text=one_line(time_text(time_of(observation))),
        issued=instant(str(observation.get("issued", ""))),
    )


def _quantity(quantity: object) -> Quantity | None:
    if not (isinstance(quantity, dict) and isinstance(quantity.get("value"), int | Decimal)):
        return None
    is_ucum = quantity.get("system") == "http://unitsofmeasure.org"
    unit = (is_ucum and quantity.get("code")) or quantity.get("unit") or quantity.get("code") or ""
    return Quantity(Decimal(quantity["value"]), str(unit), str(quantity.get("comparator", "")))
