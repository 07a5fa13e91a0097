"""Whether two Observations of one moment, from different sources, report the same result."""

from typing import Any

from fhir_mapping.exact_json import Json
from fhir_mapping.wording import LOINC, codes, concept_text


def is_same_result(one: Json, other: Json) -> bool:
    """When in doubt they are two results: showing one twice is safer than hiding one."""
    try:
        return _orders_agree(one, other) and _measures_agree(one, other)
    except AttributeError, TypeError:
        return False


def _orders_agree(one: Json, other: Json) -> bool:
    ours, theirs = _order_numbers(one), _order_numbers(other)
    return not ours or not theirs or bool(ours & theirs)


def _order_numbers(result: Json) -> set[str]:
    return {order.get("identifier", {}).get("value") for order in result.get("basedOn", ())} - {None}


def _measures_agree(one: Json, other: Json) -> bool:
    ours, theirs = one.get("component", ()), other.get("component", ())
    return (
        _codes_agree(one.get("code"), other.get("code"))
        and _values_agree(_value(one), _value(other))
        and len(ours) == len(theirs)
        and all(any(_measures_agree(part, counterpart) for counterpart in theirs) for part in ours)
    )


def _codes_agree(one: Any, other: Any) -> bool:
    system = LOINC if codes(one, LOINC) and codes(other, LOINC) else None
    return not set(codes(one, system)).isdisjoint(codes(other, system))


def _value(result: Json) -> Any:
    return next((value for field, value in result.items() if field.startswith("value")), None)


def _values_agree(one: Any, other: Any) -> bool:
    if _is_quantity(one) and _is_quantity(other):
        same_number = all(one.get(part) == other.get(part) for part in ("value", "comparator"))
        return same_number and (_units(one) == _units(other) or not _units(one).isdisjoint(_units(other)))
    words = _words(one)
    return bool(one == other or (words and words == _words(other)))


def _is_quantity(value: Any) -> bool:
    return isinstance(value, dict) and "value" in value


def _units(quantity: Json) -> set[str]:
    return {quantity[part].casefold() for part in ("unit", "code") if part in quantity}


def _words(value: Any) -> str:
    """A laboratory's `NEGATIVE` is the EHR's coded "Negative"."""
    return "" if _is_quantity(value) else concept_text(value).casefold()
