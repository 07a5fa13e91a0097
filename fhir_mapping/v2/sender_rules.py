"""The extra field rules in a sender's settings."""

from bisect import bisect_right
from functools import lru_cache
from typing import Any

from fhir_mapping.v2.context import Context
from fhir_mapping.v2.datatypes.codes import concept, yes_or_no
from fhir_mapping.v2.datatypes.numbers import decimal
from fhir_mapping.v2.datatypes.text import text
from fhir_mapping.v2.datatypes.times import date, date_time
from fhir_mapping.v2.rules import Converter, Rule, Table
from fhir_mapping.v2.scope import Scope
from fhir_mapping.v2.settings import RULE_ELEMENTS, FieldRule
from fhir_mapping.v2.wire.reader import Segment

_CONVERTERS: dict[str, Converter] = {
    "string": text,
    "boolean": yes_or_no,
    "decimal": decimal,
    "date": date,
    "dateTime": date_time,
    "CodeableConcept": concept,
}


def apply_sender_rules(scope: Scope, segments: list[Segment]) -> None:
    """Each segment adds to the nearest resource of its rule's type above it, else to the first below."""
    for rule in scope.context.settings.rules:
        kind = rule.to.partition(".")[0]
        changes = sorted((change for change in scope.changes.values() if change.type == kind), key=lambda c: c.line)
        lines = [change.line for change in changes]
        for segment in segments if changes else ():
            if segment.name == rule.field[:3]:
                patch = changes[max(bisect_right(lines, segment.line) - 1, 0)].patch
                for path, value in _table(rule).read(segment, scope.context).items():
                    if value and path.endswith("]") and patch.get(path):
                        patch[path] = [*patch[path], *value]
                    else:
                        patch[path] = value


@lru_cache(maxsize=256)
def _table(rule: FieldRule) -> Table:
    convert = _CONVERTERS[RULE_ELEMENTS.get(rule.to, rule.type)]
    if rule.to in RULE_ELEMENTS:
        return Table(Rule(rule.field, rule.to.partition(".")[2], convert))

    def extension(raw: str, context: Context) -> Any:
        value = convert(raw, context)
        name = f"value{rule.type[0].upper()}{rule.type[1:]}"
        return None if value is None else {"url": rule.url or f"urn:chartgate:v2:field:{rule.field}", name: value}

    return Table(Rule(rule.field, "extension[]", extension))
