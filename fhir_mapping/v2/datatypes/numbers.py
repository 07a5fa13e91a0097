"""Numbers, quantities and ranges, with every digit kept as sent."""

import re
from decimal import Decimal
from functools import lru_cache

from fhir_mapping.exact_json import Json
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.text import components, prose
from fhir_mapping.v2.datatypes.units import unit_of
from fhir_mapping.v2.problems import OddValue

_NM = r"[+-]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?"
_NUMBER = re.compile(_NM)
_COMPARED = re.compile(rf" *+(?:(<=|>=|<|>)|=)? *+({_NM}) *+")
_BETWEEN = re.compile(rf"({_NM}) *(?:-|\N{{EN DASH}}|to) *({_NM})")
_LONGEST_RANGE = 80


def decimal_or_none(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def decimal(raw: str, _: Context) -> Decimal:
    if (value := decimal_or_none(raw.strip())) is None:
        raise OddValue("not a number")
    return value


def count(raw: str, context: Context) -> int:
    value = decimal(raw, context)
    if not 0 <= value < 2**31 or value != int(value):
        raise OddValue("not a whole number")
    return int(value)


def quantity(text: str, unit: Json) -> Json | None:
    """A number, perhaps after a comparator as in `<0.005`; None for anything else."""
    match = _COMPARED.fullmatch(text)
    if not match:
        return None
    if match[1]:
        return {"value": Decimal(match[2]), "comparator": match[1], **unit}
    return {"value": Decimal(match[2]), **unit}


def quantity_with_unit(raw: str, context: Context) -> Json | None:
    """CQ."""
    amount, unit = components(raw, 2)
    return {"value": decimal(amount, context), **unit_of(unit.replace("&", "^"), context)} if amount else None


def value_range(low: str, high: str, unit: Json) -> Json | None:
    """None unless every bound that is given is a number, and the two are in order."""
    bounds = {name: decimal_or_none(text) for name, text in (("low", low), ("high", high)) if text}
    values = [value for value in bounds.values() if value is not None]
    if not values or len(values) < len(bounds) or values[0] > values[-1]:
        return None
    return {name: {"value": value, **unit} for name, value in bounds.items()}


def reference_range(raw: str, unit: Json) -> Json | None:
    """OBX-7: always its text, and its bounds when it is `a-b`, `<b` or `>a`."""
    words, low, high = _bounds(raw) if len(raw) <= _LONGEST_RANGE else (prose(raw), None, None)
    found: Json = {}
    if low is not None:
        found["low"] = {"value": low, **unit}
    if high is not None:
        found["high"] = {"value": high, **unit}
    found["text"] = words
    return found if words else None


@lru_cache(maxsize=2048)
def _bounds(raw: str) -> tuple[str, Decimal | None, Decimal | None]:
    words = prose(raw).strip()
    if (between := _BETWEEN.fullmatch(words)) and Decimal(between[1]) <= Decimal(between[2]):
        return words, Decimal(between[1]), Decimal(between[2])
    if (compared := _COMPARED.fullmatch(words)) and compared[1]:
        limit = Decimal(compared[2])
        return (words, None, limit) if compared[1][0] == "<" else (words, limit, None)
    return words, None, None
