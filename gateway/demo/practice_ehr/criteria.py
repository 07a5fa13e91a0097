"""What a search parameter's value means, and which resources meet it (FHIR R4, search.html)."""

import operator
import re
from dataclasses import dataclass

from fhir_mapping.times import sortable
from gateway.demo.practice_ehr.parameters import KINDS
from gateway.demo.practice_ehr.records import Version
from gateway.demo.practice_ehr.refusals import Refusal
from gateway.demo.practice_ehr.tokens import Token

COMPARISONS = {"eq": operator.eq, "gt": operator.gt, "ge": operator.ge, "lt": operator.lt, "le": operator.le}
DATE = re.compile(r"(eq|gt|ge|lt|le)?((\d{4}(?:-\d\d){0,2}|\d{4}-\d\d-\d\dT[\d:.]{8,})(?:Z|[+-]\d\d:\d\d)?)")


@dataclass(frozen=True)
class WantedCode:
    """No system means any system, and an empty code any code."""

    system: str | None
    code: str

    def matches(self, token: Token) -> bool:
        return self.system in (None, token.system) and self.code in ("", token.code)


@dataclass(frozen=True)
class WantedDate:
    """`moment` is cut to the precision that was searched for, so `gt` a day means after the whole of that day."""

    prefix: str
    moment: str

    def matches(self, token: Token) -> bool:
        held = sortable(token.code)[: len(self.moment)]
        return bool(held and COMPARISONS[self.prefix](held, self.moment))


@dataclass(frozen=True)
class Criterion:
    parameter: str
    any_of: list[WantedCode | WantedDate]

    @property
    def codes(self) -> list[str]:
        return [wanted.code for wanted in self.any_of if isinstance(wanted, WantedCode)]

    def matches(self, version: Version) -> bool:
        return any(wanted.matches(token) for token in version.tokens[self.parameter] for wanted in self.any_of)


def criterion(parameter: str, value: str) -> Criterion:
    texts = _split(value, ",")
    if not all(texts):
        raise Refusal(parameter, "has an empty value")
    wanted = _wanted_date if KINDS.get(parameter) == "date" else _wanted_code
    return Criterion(parameter, [wanted(parameter, text) for text in texts])


def meeting(criteria: list[Criterion], versions: list[Version]) -> list[Version]:
    return [version for version in versions if all(criterion.matches(version) for criterion in criteria)]


def _wanted_date(parameter: str, text: str) -> WantedDate:
    parts = DATE.fullmatch(text)
    if not parts or not sortable(parts[2]):
        raise Refusal(parameter, f"{text} is not a date", "write an offset's plus sign as %2B")
    prefix, moment, without_zone = parts.groups(default="eq")
    return WantedDate(prefix, sortable(moment)[: len(without_zone)])


def _wanted_code(parameter: str, text: str) -> WantedCode:
    if KINDS.get(parameter) == "reference":
        target = f"{parameter.title()}/"
        return WantedCode(None, target + text.removeprefix(target))
    *system, code = (re.sub(r"\\(.)", r"\1", part) for part in _split(text, "|"))
    return WantedCode("|".join(system) if system else None, code)


def _split(text: str, separator: str) -> list[str]:
    """Split where no backslash escapes the separator."""
    return re.split(rf"(?<!\\)[{separator}]", text)
