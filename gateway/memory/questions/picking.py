"""Which of a subject's facts a question wants: the latest, the highest, those in force, or all."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fhir_mapping.pages.model import Measure
from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.searching import Item
from gateway.memory.questions.subjects import Subject
from gateway.memory.questions.tokens import Limit
from gateway.memory.questions.vocabulary import word_list

_ENDS = frozenset({"latest", "first"})
_EXTREMES = frozenset({"highest", "lowest"})
_WHOLE_SERIES = {"every", "trend", "compare", "count", "average", "abnormal", "past"}
_CAN_END = ("problems", "medications", "allergies", "care", "alerts")
_COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Pick:
    choices: frozenset[str] = frozenset()
    """Among latest, first, highest, lowest and reasons. With none, all are wanted."""
    count: int = 1
    standing: Literal["current", "ended", "any"] = "any"

    @property
    def end(self) -> Literal["latest", "first"] | None:
        return "latest" if self.choices == {"latest"} else "first" if self.choices == {"first"} else None


def pick_for(subject: Subject, document: str) -> Pick:
    intents, count = set(subject.clause.intents), subject.clause.count
    if count > 1 and "past" in intents:
        intents = intents - {"past"} | {"latest"}
    if document in SERIES_DOCUMENTS:
        return Pick(frozenset(_series_choices(subject, intents)), count)
    ends = set() if _is_history(intents, count) else intents & _ENDS
    if document == "medications" and "why" in intents and not ends and "current" not in intents:
        return Pick(frozenset({"reasons"}))
    if document in _CAN_END:
        return _pick_by_standing(subject, document, intents, Pick(frozenset(ends), count))
    is_dated = subject.clause.periods or subject.clause.anchors
    wants_one = document == "notes" and not (is_dated or subject.terms or intents & _WHOLE_SERIES)
    return Pick(frozenset(ends or ({"latest"} if wants_one else ())), count)


def picked(items: Sequence[Item], pick: Pick, part: str = "") -> list[Item]:
    """`items` are oldest first, and so is what is picked. Those that tie are all kept."""
    if not pick.choices:
        return list(items)
    telling = [item for item in items if item.is_telling] or items
    dated = [item for item in telling if item.at] or telling
    chosen = [item for end in pick.choices & _ENDS for item in _at_end(dated, end, pick.count)]
    chosen += [item for end in pick.choices & _EXTREMES for item in _extreme(telling, end, pick.count, part)]
    if "reasons" in pick.choices:
        chosen += {(item.fact.name, item.fact.reason): item for item in items}.values()
    return [item for item in items if item in set(chosen)] if len(chosen) > 1 else chosen


def measure_of(item: Item, part: str = "") -> Measure | None:
    """The number that stands for a result: the systolic pressure, unless another part is asked for."""
    numeric = [measure for measure in item.fact.measures if measure.number is not None]
    return next((measure for measure in numeric if part in measure.name.lower() or not measure.name), None)


def is_within(item: Item, limit: Limit, part: str) -> bool:
    """Of "above 140/90" either number will do."""
    measures = item.fact.measures if len(limit.numbers) > 1 else [measure_of(item, part)]
    pairs = zip(measures, limit.numbers, strict=False)
    return any(each and each.number is not None and _COMPARE[limit.comparison](each.number, n) for each, n in pairs)


def _is_history(intents: set[str], count: int) -> bool:
    """ "The latest A1c and how it has changed" needs them all; "how it changed from first to last" does not."""
    is_counted = "count" in intents and count == 1
    return is_counted or ("trend" in intents and count == 1 and not intents >= _ENDS)


def _series_choices(subject: Subject, intents: set[str]) -> set[str]:
    clause, is_low_bad = subject.clause, any(term.low_is_bad for term in subject.terms)
    extremes = intents & _EXTREMES
    extremes |= {"lowest" if is_low_bad == (word == "worst") else "highest" for word in intents & {"worst", "best"}}
    ends = intents & _ENDS | ({"latest"} if "current" in intents else set())
    if ends == {"latest"} and intents & {"compare", "past"} and clause.count == 1 and not extremes:
        return set()
    if extremes or (ends and not _is_history(intents, clause.count)):
        return extremes | ends
    is_many = subject.terms and not word_list("many").isdisjoint(clause.typed)
    is_bounded = any(period.first.year > 1 for period in clause.periods) or clause.anchors or clause.limits
    is_before = clause.periods and "was" not in clause.typed
    return set() if intents & _WHOLE_SERIES or is_many or is_bounded or is_before else {"latest"}


def _pick_by_standing(subject: Subject, document: str, intents: set[str], pick: Pick) -> Pick:
    clause, is_named = subject.clause, bool(subject.terms)
    if "ended" in intents and "current" not in intents:
        is_one_course = is_named and document == "medications" and not pick.choices
        return (
            Pick(frozenset({"latest"}), standing="any")
            if is_one_course
            else Pick(pick.choices, pick.count, "any" if is_named else "ended")
        )
    if "current" in intents and not intents & {"past", "ended", "first"}:
        return Pick(pick.choices, pick.count, "current")
    if "past" in intents and not is_named and not intents & {"every", "current"} and not clause.periods:
        return Pick(pick.choices, pick.count, "ended")
    is_looking_back = (
        pick.choices or clause.periods or clause.anchors or intents & {"trend", "past", "ended"}
    ) or not word_list("past_tense").isdisjoint(clause.typed)
    # "All her medications" are those that she takes; "all that she ever took" and "medication history" are not.
    is_whole = "every" in intents and (
        is_named or not {"ever", "history", "hx", "lifetime", "pmh", "pmhx"}.isdisjoint(clause.typed)
    )
    is_counted = "count" in intents and is_named and "times" in clause.typed
    lists_all = document == "allergies" or (is_named and document != "medications") or subject.title == "devices"
    return pick if is_looking_back or is_whole or is_counted or lists_all else Pick(standing="current")


def _at_end(items: Sequence[Item], end: str, count: int) -> list[Item]:
    ordered = items[::-1] if end == "latest" else items
    last_kept = ordered[:count][-1].at if ordered else ""
    return [item for index, item in enumerate(ordered) if index < count or item.at == last_kept]


def _extreme(items: Sequence[Item], end: str, count: int, part: str) -> list[Item]:
    """Values in different units are not compared: each unit has its own."""
    by_unit = defaultdict(list)
    for item in items:
        if (measure := measure_of(item, part)) and measure.number is not None:
            by_unit[unit_key(measure.unit)].append((-measure.number if end == "highest" else measure.number, item))
    bounds = {unit: sorted(rank for rank, _ in ranked)[:count][-1] for unit, ranked in by_unit.items()}
    return [item for unit, ranked in by_unit.items() for rank, item in ranked if rank <= bounds[unit]]


def unit_key(unit: str) -> str:
    """The same for ways of writing one unit. An eGFR is always per 1.73 m², whether or not its unit says so."""
    plain = "".join(each for each in unit.casefold() if each not in "[]{}_ ")
    return {"bpm": "/min", "ml/min/1.73m2": "ml/min"}.get(plain, plain)
