"""FHIR resources as the lab contract's typed values."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from msgspec.structs import replace

from connectors.contracts import Analyte, Circumstance, Citation, LabResult, Measurement, Quantity
from fhir_mapping.exact_json import Json
from fhir_mapping.pages.values import MALFORMED, Wording, time_text
from fhir_mapping.placement import label_of, time_of
from fhir_mapping.times import instant
from fhir_mapping.wording import LOINC, codes, concept_text, one_line, short_name

_PRESSURE_PANELS = {"85354-9", "55284-4"}
_PRESSURE_PARTS = ("8480-6", "8462-4")
_PRESSURE_PAIR = re.compile(r"(\d{1,3})[^\d./:]*[/:] ?(\d{1,3})(?![\d.])")
# Three digits after a comma may be thousands, so they are not read at all.
_WRITTEN_NUMBER = re.compile(
    r"(?P<comparator>[<>]=?)? ?(?P<number>\d{1,9}(\.\d{1,9}|,\d\d?)?)[*!]* ?(?!E[+-]?\d)(?P<unit>[A-Za-z%]\S*)?"
)
_MOST_DIGITS = 20
_WORDS = Wording({}, resolve=lambda _: None)


def lab_result(observation: Json, citation: Citation, analytes: Mapping[str, Analyte]) -> LabResult:
    listed = observation.get("component")
    components = [part for part in listed if isinstance(part, dict)] if isinstance(listed, list) else []
    result = LabResult(
        citation=citation,
        name=_name(observation),
        loinc=tuple(codes(observation.get("code"), LOINC)),
        quantity=_quantity(observation.get("valueQuantity")),
        reported=_value_text(observation) or "; ".join(map(_named_value, components)) or "no value",
        flags=tuple(codes([part.get("interpretation") for part in (observation, *components)])),
        collected=instant(time_of(observation)),
        collected_text=one_line(time_text(time_of(observation))),
        issued=instant(str(observation.get("issued", ""))),
    )
    parts = observation, *(components or _pressures(result))
    return replace(result, measurements=tuple(m for part in parts for m in _measurements(part, result, analytes)))


def was_done(observation: Json) -> bool:
    return observation.get("status") != "cancelled"


def circumstance(resource: Json, citation: Citation) -> Circumstance:
    return Circumstance(citation, _name(resource), tuple(codes(resource.get("code"))), instant(time_of(resource)))


def _measurements(part: Json, result: LabResult, analytes: Mapping[str, Analyte]) -> Iterator[Measurement]:
    loinc = codes(part.get("code"), LOINC)
    for key, analyte in analytes.items():
        if not analyte.loinc.isdisjoint(loinc):
            sent = _quantity(part.get("valueQuantity")) or (None if analyte.words else _number_in_words(part))
            value = analyte.value_of(sent, loinc) if sent else _answer(part, analyte)
            name = analyte.name[0].upper() + analyte.name[1:]
            text = f"{name} {_value_text(part) or 'with no value'}, {result.collected_text or 'undated'}"
            yield Measurement(result.citation, key, result.collected, value, sent, text)


def _pressures(result: LabResult) -> list[Json]:
    """A blood pressure that was sent as one value, `120/80`, as the components that FHIR would give it."""
    pair = not _PRESSURE_PANELS.isdisjoint(result.loinc) and _PRESSURE_PAIR.match(result.reported)
    return [
        {"code": {"coding": [{"system": LOINC, "code": code}]}, "valueQuantity": {"value": int(n), "unit": "mm[Hg]"}}
        for code, n in (zip(_PRESSURE_PARTS, pair.groups(), strict=True) if pair else ())
    ]


def _number_in_words(part: Json) -> Quantity | None:
    """Laboratories send `6,9`, `6.9*` and `6.9 mmol/L` as text, and a critical value must not hide behind that."""
    if not (written := _WRITTEN_NUMBER.fullmatch(_value_text(part))):
        return None
    return Quantity(Decimal(written["number"].replace(",", ".")), written["unit"] or "", written["comparator"] or "")


def _answer(part: Json, analyte: Analyte) -> Decimal | None:
    answers = _value_text(part), *codes(part.get("valueCodeableConcept"))
    return next((analyte.words[answer.lower()] for answer in answers if answer.lower() in analyte.words), None)


def _name(resource: Json) -> str:
    return short_name(one_line(label_of(resource)))


def _value_text(part: Json) -> str:
    try:
        return one_line(_WORDS.chosen(part, "value"))
    except MALFORMED:
        return "unreadable"


def _named_value(component: Json) -> str:
    return f"{short_name(one_line(concept_text(component.get('code'))))} {_value_text(component)}"


def _quantity(quantity: object) -> Quantity | None:
    if not (isinstance(quantity, dict) and isinstance(quantity.get("value"), int | Decimal)):
        return None
    if abs(Decimal(quantity["value"]).adjusted()) > _MOST_DIGITS:
        return None
    is_ucum = quantity.get("system") == "http://unitsofmeasure.org"
    unit = (is_ucum and quantity.get("code")) or quantity.get("unit") or quantity.get("code") or ""
    return Quantity(Decimal(quantity["value"]), str(unit), str(quantity.get("comparator", "")))
