"""Any FHIR value in words. Datatypes are told by their shape, so an element nobody planned for still shows."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

from fhir_mapping.exact_json import Json
from fhir_mapping.placement import label_of
from fhir_mapping.wording import concept_text, name_text, person_name

Resolve = Callable[[str], Json | None]
"""Finds the resource that a reference names, or None if there is none or more than one."""

_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)[\d:.]*(Z|[+-]\d\d:\d\d)?")
_CHOICE_SUFFIX = re.compile("(CodeableConcept|Reference|DateTime|Quantity|String|Boolean|Period|Coding|Code)$")
_PLUMBING = {"id", "extension", "system", "sequence", "data"}
_SPEAK_FOR_THEMSELVES = {"text", "status", "clinicalStatus"}
_ADDRESS_PARTS = ("line", "city", "district", "state", "postalCode", "country", "use")
_TIME_UNITS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "wk": "week", "mo": "month", "a": "year"}


def time_text(text: str) -> str:
    """A time as the sender's clock showed it, to the minute."""
    time = _TIME.fullmatch(text)
    if not time:
        return text
    day, clock, offset = time.groups()
    return f"{day} {clock} {'UTC' if offset in ('Z', '+00:00') else offset or ''}".rstrip()


def number_text(number: Any) -> str:
    is_plain = isinstance(number, Decimal) and abs(number.adjusted()) < 30
    return f"{number:f}" if is_plain else str(number)


def quantity_text(quantity: Json) -> str:
    unit = quantity.get("unit") or quantity.get("code") or quantity.get("currency") or ""
    return f"{quantity.get('comparator', '')}{number_text(quantity.get('value', 'no value'))} {unit}".rstrip()


class Wording:
    """Words for the values of one resource, whose contained resources are its own."""

    def __init__(self, resource: Json, resolve: Resolve) -> None:
        self._contained = {f"#{inner.get('id')}": inner for inner in resource.get("contained", ())}
        self._resolve = resolve

    def value(self, value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(filter(None, map(self.value, value)))
        if isinstance(value, dict):
            return self._element(value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if value is None else time_text(value) if isinstance(value, str) else number_text(value)

    def fields(self, element: Json, omit: Collection[str] = _PLUMBING) -> list[str]:
        worded = ((name, self.value(value)) for name, value in element.items() if name not in omit and name[:1] != "_")
        return [
            text if name in _SPEAK_FOR_THEMSELVES else f"{_field_name(name)}: {text}" for name, text in worded if text
        ]

    def _element(self, element: Json) -> str:
        present = element.keys() - _PLUMBING
        if "coding" in present or (present and present <= {"code", "display", "version", "text"}):
            return concept_text(element)
        if isinstance(element.get("reference"), str) or "display" in present:
            return self._referent(element)
        if isinstance(element.get("value"), int | Decimal):
            return quantity_text(element)
        if present & {"family", "given"}:
            return name_text(element)
        if present & {"line", "city"}:
            return self.value([element.get(part) for part in _ADDRESS_PARTS])
        if isinstance(element.get("value"), str):
            return " ".join(filter(None, [element["value"], self.value([element.get("type"), element.get("use")])]))
        return self._compound(element, present)

    def _compound(self, element: Json, present: set[str]) -> str:
        if present == {"frequency", "period", "periodUnit"}:
            return _frequency_text(element)
        if present & {"doseAndRate", "asNeededBoolean"} or {"timing"} == present:
            return self._dosage(element)
        for first, word, last in (("start", "to", "end"), ("low", "to", "high"), ("numerator", ":", "denominator")):
            if present == {first, last}:
                return f"{self.value(element[first])} {word} {self.value(element[last])}"
        parts = self.fields(element)
        return f"({'; '.join(parts)})" if len(parts) > 1 else "".join(parts)

    def _dosage(self, dosage: Json) -> str:
        doses = [part for dose in dosage.get("doseAndRate", ()) for part in self.fields(dose, _PLUMBING | {"type"})]
        timing = [self.value(part) for part in dosage.get("timing", {}).values()]
        as_needed = ["as needed"] if dosage.get("asNeededBoolean") else []
        others = self.fields(dosage, _PLUMBING | {"doseAndRate", "timing", "asNeededBoolean"})
        return ", ".join([*others, *(dose.replace(":", "", 1) for dose in doses), *timing, *as_needed])

    def _referent(self, reference: Json) -> str:
        text = reference.get("reference", "")
        target = self._contained.get(text) or (self._resolve(text) if text and text[0] != "#" else None)
        return (target and _title(target)) or str(reference.get("display") or text)


def _frequency_text(repeat: Json) -> str:
    times = {1: "once", 2: "twice"}.get(repeat["frequency"], f"{repeat['frequency']} times")
    unit = str(_TIME_UNITS.get(repeat["periodUnit"], repeat["periodUnit"]))
    return f"{times} every " + (unit if repeat["period"] == 1 else f"{number_text(repeat['period'])} {unit}s")


def _title(resource: Json) -> str:
    name = resource.get("name")
    return name if isinstance(name, str) else person_name(resource) if name else label_of(resource)


def _field_name(name: str) -> str:
    return re.sub("(?<=[a-z])([A-Z])", r" \1", _CHOICE_SUFFIX.sub("", name) or name).lower()
