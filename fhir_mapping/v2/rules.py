"""The rule tables that map a segment's fields to a resource's elements."""

from collections.abc import Callable
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from fhir_mapping.v2.changes import Patch
from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.text import text
from fhir_mapping.v2.problems import Notice, OddValue
from fhir_mapping.v2.wire.escapes import unescape
from fhir_mapping.v2.wire.reader import NULL, Segment

Converter = Callable[[str, Context], Any]
ORIGINAL_TEXT = "urn:chartgate:v2:original-text"


class Rule(NamedTuple):
    field: str
    """Such as `PID-5`, or `ORC-7.4` for one component."""
    path: str
    """Where the value goes, as a patch path. `telecom[]` is this field's share of a list that others feed too."""
    convert: Converter
    repeats: bool = False
    whole: bool = False
    """Whether the converter makes one value of all the repeats, as `text` does."""


class Table:
    """The rules for one segment. Where two name the same path, the later one wins if its field is filled."""

    def __init__(self, *rules: Rule) -> None:
        self._steps = [_compiled(rule) for rule in rules]
        numbers = [number for number, *_ in self._steps]
        self._fields = sum({1 << number for number in numbers})
        self._first = min(numbers)
        self._padding = [""] * max(numbers)
        # The extra index makes it give a tuple even for a table of one rule.
        self._pick = itemgetter(*numbers, 0)

    def read(self, segment: Segment | None, context: Context) -> Patch:
        """An empty field says nothing, `""` deletes, and an odd value is kept as text and reported."""
        patch: Patch = {}
        if segment is None:
            return patch
        segment.fields_read |= self._fields
        if len(fields := segment.fields) <= self._first:
            return patch
        for number, path, convert, takes_repeats in compress(self._steps, self._pick(fields + self._padding)):
            raw = fields[number]
            try:
                if raw == NULL:
                    patch[path] = None
                elif (value := convert(raw, context)) is not None:
                    patch[path] = value
                if not takes_repeats and "~" in raw:
                    raise OddValue("only the first repeat is mapped")
            except OddValue as odd:
                keep_as_text(patch, segment, number, str(odd), context)
        return patch


def keep_as_text(patch: Patch, segment: Segment, number: int, reason: str, context: Context) -> None:
    context.notices.append(Notice("value", segment.where(number), reason))
    if original := unescape(segment.field(number)).strip():
        patch[f"extension[{segment.name}-{number}]"] = [{"url": ORIGINAL_TEXT, "valueString": original}]


def _compiled(rule: Rule) -> tuple[int, str, Converter, bool]:
    field, _, component = rule.field.partition(".")
    convert = _one_component(int(component), rule.convert) if component else rule.convert
    repeats = rule.repeats or rule.path.endswith("[]")
    path = rule.path.replace("[]", f"[{rule.field.replace('.', '-')}]")
    return int(field[4:]), path, _each_repeat(convert) if repeats else convert, repeats or rule.whole or convert is text


def _each_repeat(convert: Converter) -> Converter:
    def convert_each(raw: str, context: Context) -> list[Any] | None:
        if "~" not in raw:
            return None if (value := convert(raw, context)) is None else [value]
        return [value for repeat in raw.split("~") if (value := convert(repeat, context)) is not None] or None

    return convert_each


def _one_component(number: int, convert: Converter) -> Converter:
    def convert_component(raw: str, context: Context) -> Any:
        component = "".join(raw.partition("~")[0].split("^")[number - 1 : number])
        return convert(component.replace("&", "^"), context) if component not in ("", NULL) else None

    return convert_component
