"""What an Observation measured: its values, the range that its source gave, and whether it is abnormal."""

from decimal import Decimal

from fhir_mapping.exact_json import Json
from fhir_mapping.pages.model import Measure
from fhir_mapping.pages.values import Wording, number_text
from fhir_mapping.wording import LOINC, codes, concept_text

NORMAL = "normal"

_SYSTOLIC, _DIASTOLIC = "8480-6", "8462-4"
# HL7's ObservationInterpretation.
_FLAGS = {
    "H": "high",
    "HH": "critically high",
    "HU": "very high",
    ">": "above the scale",
    "L": "low",
    "LL": "critically low",
    "LU": "very low",
    "<": "below the scale",
    "A": "abnormal",
    "AA": "critically abnormal",
    "POS": "positive",
    "DET": "detected",
    **dict.fromkeys(("N", "NEG", "ND"), NORMAL),
}
# Oracle Health gives "NA" for a result that it does not judge.
_NO_JUDGEMENT = ("na", "n/a", "not applicable", "unknown")


def measures(result: Json, words: Wording) -> tuple[Measure, ...]:
    """Its own value, then its components', with the systolic pressure first."""
    parts = sorted(result.get("component", ()), key=lambda part: _SYSTOLIC not in codes(part.get("code"), LOINC))
    own = [_measure(result, "", words)] if any(field.startswith("value") for field in result) else []
    return (*own, *(_measure(part, words.value(part.get("code")), words) for part in parts))


def value_text(result: Json, values: tuple[Measure, ...], words: Wording) -> str:
    if pressure := _pressure_text(result):
        return pressure
    named = (f"{measure.name}: {measure.text}" if measure.name else measure.text for measure in values)
    return "; ".join(named) or _absent(result, words)


def range_text(result: Json, words: Wording) -> str:
    own = " or ".join(_range(span, words) for span in result.get("referenceRange", ()))
    parts = ((words.value(part.get("code")), range_text(part, words)) for part in result.get("component", ()))
    return "; ".join(filter(None, [own, *(f"{name} {span}" for name, span in parts if span)]))


def flag_of(result: Json) -> str:
    """The source's own flag, else where the value lies in the source's range. Empty if it gave neither."""
    stated = result.get("interpretation")
    known = [_FLAGS[code] for code in codes(stated) if code in _FLAGS]
    worded = concept_text(stated).lower()
    own = ", ".join(known) or ("" if worded in _NO_JUDGEMENT else worded) or _against_range(result)
    parts = [(concept_text(part.get("code")), flag_of(part)) for part in result.get("component", ())]
    abnormal = [f"{name} {flag}".strip() for name, flag in [("", own), *parts] if is_abnormal(flag)]
    return "; ".join(abnormal) or own or (NORMAL if parts and all(flag for _, flag in parts) else "")


def is_abnormal(flag: str) -> bool:
    return flag not in ("", NORMAL)


def _measure(part: Json, name: str, words: Wording) -> Measure:
    quantity = part.get("valueQuantity", {})
    number = quantity.get("value", part.get("valueInteger"))
    text = words.chosen(part, "value") or _absent(part, words)
    return Measure(name, text, float(number) if isinstance(number, int | Decimal) else None, _unit(quantity))


def _absent(result: Json, words: Wording) -> str:
    reason = words.value(result.get("dataAbsentReason"))
    return f"no value ({reason})" if reason else "no value"


def _unit(quantity: Json) -> str:
    return str(quantity.get("unit") or quantity.get("code") or "")


def _pressure_text(result: Json) -> str:
    if len(parts := result.get("component", ())) != 2:
        return ""
    by_code = {code: part.get("valueQuantity", {}) for part in parts for code in codes(part.get("code"), LOINC)}
    upper, lower = by_code.get(_SYSTOLIC, {}), by_code.get(_DIASTOLIC, {})
    is_plain = all("value" in each and "comparator" not in each for each in (upper, lower))
    if not is_plain or _unit(upper) != _unit(lower):
        return ""
    return f"{number_text(upper['value'])}/{number_text(lower['value'])} {_unit(upper)}".rstrip()


def _range(span: Json, words: Wording) -> str:
    low, high = words.value(span.get("low")), words.value(span.get("high"))
    if low and high:
        bounds = f"{low.removesuffix(_unit(span['high'])).rstrip()} to {high}"
    else:
        bounds = f"from {low}" if low else f"up to {high}" if high else ""
    omitted = {"low", "high", "text"} | ({"type"} if "normal" in codes(span.get("type")) else set())
    return ", ".join(filter(None, [span.get("text") or bounds, *words.fields(span, omitted)]))


def _against_range(result: Json) -> str:
    quantity: Json = result.get("valueQuantity", {})
    spans = result.get("referenceRange", ())
    # Several ranges, or one of a stated kind, may be for other people or other purposes.
    if len(spans) != 1 or spans[0].keys() - {"low", "high", "text"} or "comparator" in quantity:
        return ""
    bounds: dict[str, Json] = {side: spans[0][side] for side in ("low", "high") if side in spans[0]}
    comparable = (
        isinstance(each.get("value"), int | Decimal) and _unit(each) in ("", _unit(quantity))
        for each in (quantity, *bounds.values())
    )
    if not (bounds and all(comparable)):
        return ""
    if quantity["value"] < bounds.get("low", quantity)["value"]:
        return "below range"
    return "above range" if quantity["value"] > bounds.get("high", quantity)["value"] else NORMAL
