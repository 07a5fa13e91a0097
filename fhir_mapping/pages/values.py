"""Any FHIR value in words. Datatypes are told by their shape, so an element nobody planned for still shows."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import lru_cache
from typing import Any

from fhir_mapping.exact_json import Json
from fhir_mapping.placement import label_of
from fhir_mapping.wording import concept_text, name_text, person_name, short_name, spaced

Resolve = Callable[[str], Json | None]
"""Finds the resource that a reference names, or None if there is none or more than one."""

MALFORMED = (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError)
"""What wording a resource raises when an element has the wrong JSON type."""

_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)[\d:.]*(Z|[+-]\d\d:\d\d)?")
_CHOICE_SUFFIX = re.compile("(CodeableConcept|Reference|DateTime|Quantity|String|Boolean|Period|Coding|Code)$")
_PLUMBING = {"id", "extension", "system", "sequence", "data", "uid", "sopClass", "numberOfInstances"}
_SPEAK_FOR_THEMSELVES = {"text", "status", "clinicalStatus", "dosageInstruction", "detail", "manifestation", "code"}
_PLAINER_NAMES = {
    "abatement": "ended",
    "addresses": "reason",
    "requester": "ordered by",
    "service provider": "at",
    "participant": "with",
}
_ADDRESS_PARTS = ("line", "city", "district", "state", "postalCode", "country", "use")
_NO_UNIT = ("{score}", "{nominal}", "{#}")
_INSTRUCTIONS = ("text", "additionalInstruction", "patientInstruction")
_TIME_UNITS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "wk": "week", "mo": "month", "a": "year"}


@lru_cache(maxsize=1024)
def time_text(text: str) -> str:
    """A time as the sender's clock showed it, to the minute."""
    time = _TIME.fullmatch(text)
    if not time:
        return text
    day, clock, offset = time.groups()
    return f"{day} {clock} {'UTC' if offset in ('Z', '+00:00') else offset or ''}".rstrip()


def span_text(start: str, end: str) -> str:
    """`2020-01-05 08:00 to 08:30 UTC` within a day, and both in full otherwise."""
    first, last = time_text(start), time_text(end)
    if not last or last == first:
        return first
    is_one_day = first[:10] == last[:10] and first[16:] == last[16:] and len(first) > 10
    return f"{first[:16]} to {last[11:]}" if is_one_day else f"{first} to {last}"


def number_text(number: Any) -> str:
    is_plain = isinstance(number, Decimal) and abs(number.adjusted()) < 30
    return f"{number:f}" if is_plain else str(number)


def quantity_text(quantity: Json) -> str:
    unit = quantity.get("unit") or quantity.get("code") or quantity.get("currency") or ""
    unit = "" if unit in _NO_UNIT else unit
    return f"{quantity.get('comparator', '')}{number_text(quantity.get('value', 'no value'))} {unit}".rstrip()


class Wording:
    """Words for the values of one resource, whose contained resources are its own."""

    def __init__(self, resource: Json, resolve: Resolve) -> None:
        self._contained = {f"#{inner.get('id')}": inner for inner in resource.get("contained", ())}
        self._resolve = resolve

    def value(self, value: Any) -> str:
        if isinstance(value, str):
            return time_text(value)
        if isinstance(value, list):
            return ", ".join(filter(None, map(self.value, value)))
        if isinstance(value, dict):
            return self._element(value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if value is None else number_text(value)

    def fields(self, element: Json, omit: Collection[str] = _PLUMBING) -> list[str]:
        worded = ((name, self.value(value)) for name, value in element.items() if name not in omit and name[:1] != "_")
        return [
            text if name in _SPEAK_FOR_THEMSELVES else f"{_field_name(name)}: {text}" for name, text in worded if text
        ]

    def target(self, reference: str) -> Json | None:
        return self._contained.get(reference) or (self._resolve(reference) if reference[:1] not in "#" else None)

    def extensions(self, element: Json) -> dict[str, str]:
        """Each by the last part of its URL. One that has a `text` among its parts is shown by that."""
        found: dict[str, str] = {}
        for extension in element.get("extension", ()):
            name = spaced(extension.get("url", "").rpartition("/")[2]).replace("-", " ")
            parts = self.extensions(extension)
            whole = parts.get("text") or ", ".join(f"{part} {text}" for part, text in parts.items())
            name = re.sub("^(us core|patient) ", "", name)
            found[name] = ", ".join(filter(None, [found.get(name), self.chosen(extension, "value") or whole]))
        return {name: text for name, text in found.items() if text}

    def chosen(self, element: Json, choice: str) -> str:
        """The value of a choice such as `value[x]`, whichever type it took."""
        return self.value([value for field, value in element.items() if field.startswith(choice)])

    def _element(self, element: Json) -> str:
        present = element.keys() - _PLUMBING
        if "coding" in present or (present and present <= {"code", "display", "version", "text"}):
            return short_name(concept_text(element))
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
        if present & {"individual", "member", "actor"}:
            return self._participant(element)
        if present == {"start"}:
            return f"from {self.value(element['start'])}"
        for first, word, last in (("start", "to", "end"), ("low", "to", "high"), ("numerator", ":", "denominator")):
            if present == {first, last}:
                return f"{self.value(element[first])} {word} {self.value(element[last])}"
        parts = self.fields(element)
        return f"({'; '.join(parts)})" if len(parts) > 1 else "".join(parts)

    def _participant(self, participant: Json) -> str:
        who = self.value([participant.get(field) for field in ("individual", "member", "actor")])
        role = self.value([participant.get(field) for field in ("type", "role", "function")])
        return f"{who} ({role})" if role and role != "primary performer" else who

    def _dosage(self, dosage: Json) -> str:
        doses = [part for dose in dosage.get("doseAndRate", ()) for part in self.fields(dose, _PLUMBING | {"type"})]
        timing = [self.value(part) for part in dosage.get("timing", {}).values()]
        as_needed = ["as needed"] if dosage.get("asNeededBoolean") else []
        others = self.fields(dosage, _PLUMBING | {"doseAndRate", "timing", "asNeededBoolean", *_INSTRUCTIONS})
        instructions = [short_name(self.value(dosage.get(field))) for field in _INSTRUCTIONS]
        # The prescriber's own words lead: the coded dose of an infusion may be the volume of its bag.
        written, *advice = instructions
        parts = [written, *(dose.replace(":", "", 1) for dose in doses), *timing, *as_needed, *others, *advice]
        return ", ".join(dict.fromkeys(filter(None, parts)))

    def _referent(self, reference: Json) -> str:
        text = reference.get("reference", "")
        target = self.target(text)
        return short_name((target and _title(target)) or str(reference.get("display") or text))


def _frequency_text(repeat: Json) -> str:
    times = {1: "once", 2: "twice"}.get(repeat["frequency"], f"{repeat['frequency']} times")
    unit = str(_TIME_UNITS.get(repeat["periodUnit"], repeat["periodUnit"]))
    period = number_text(repeat["period"]).removesuffix(".0")
    return f"{times} every " + (unit if period == "1" else f"{period} {unit}s")


def _title(resource: Json) -> str:
    name = resource.get("name")
    return name if isinstance(name, str) else person_name(resource) if name else label_of(resource)


@lru_cache(maxsize=1024)
def _field_name(field: str) -> str:
    name = spaced(_CHOICE_SUFFIX.sub("", field) or field)
    return _PLAINER_NAMES.get(name, name)
