"""OBX-5, whose data type OBX-2 names. Each converter gives the name of a FHIR `value[x]` and its content."""

from collections.abc import Callable
from typing import Any

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import concept
from fhir_mapping.v2.datatypes.numbers import decimal_or_none, quantity, value_range
from fhir_mapping.v2.datatypes.text import components, prose
from fhir_mapping.v2.datatypes.times import date_time, period, time_of_day
from fhir_mapping.v2.problems import OddValue

Value = tuple[str, Any]
ValueConverter = Callable[[str, Json, Context], Value]
TEXT_TYPES = frozenset({"ST", "TX", "FT", ""})
_COMPARATORS = frozenset({"", "=", "<", ">", "<=", ">=", "<>"})
_SEPARATORS = frozenset({"", "-", "+", "/", ".", ":"})


def _numeric(raw: str, unit: Json, _: Context) -> Value:
    if found := quantity(raw, unit):
        return "valueQuantity", found
    raise OddValue("not a number")


def _structured_numeric(raw: str, unit: Json, context: Context) -> Value:
    if "^" not in raw:
        return _numeric(raw, unit, context)
    comparator, first, separator, second, extra = components(raw, 5)
    if extra or comparator not in _COMPARATORS or separator not in _SEPARATORS or (second and not separator):
        raise OddValue("not a structured number")
    if not separator and (found := quantity(comparator + first, unit)):
        return "valueQuantity", found
    numbers = decimal_or_none(first), decimal_or_none(second)
    if comparator in ("", "=") and None not in numbers:
        if separator in (":", "/"):
            return "valueRatio", {"numerator": {"value": numbers[0], **unit}, "denominator": {"value": numbers[1]}}
        if separator == "-" and (between := value_range(first, second, unit)):
            return "valueRange", between
    # FHIR R4 has no form for 2+, <>0 or >1:160.
    return "valueString", with_unit(comparator + first + separator + second, unit)


def _numeric_range(raw: str, unit: Json, _: Context) -> Value:
    low, high = components(raw, 2)
    if between := value_range(low, high, unit):
        return "valueRange", between
    raise OddValue("not a range of numbers")


def _text(raw: str, unit: Json, _: Context) -> Value:
    """Many laboratories type every result as text. With a unit beside it, a number is still a quantity."""
    if unit and (found := quantity(raw, unit)):
        return "valueQuantity", found
    return "valueString", with_unit(prose(raw), unit)


def _as(name: str, convert: Callable[[str, Context], Any]) -> ValueConverter:
    return lambda raw, _, context: (name, convert(raw, context))


def with_unit(words: str, unit: Json) -> str:
    """A string has nowhere else to keep the unit of the figure that it ends in."""
    return f"{words} {unit['unit']}" if unit and words[-1:].isdigit() else words


VALUE_CONVERTERS: dict[str, ValueConverter] = {
    "NM": _numeric,
    "SN": _structured_numeric,
    "NR": _numeric_range,
    "DR": _as("valuePeriod", period),
    "TM": _as("valueTime", time_of_day),
    **dict.fromkeys(("CE", "CWE", "CNE", "CF"), _as("valueCodeableConcept", concept)),
    **dict.fromkeys(("DT", "DTM", "TS"), _as("valueDateTime", date_time)),
    **dict.fromkeys((*TEXT_TYPES, "ID", "IS"), _text),
}
