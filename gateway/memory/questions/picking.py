"""Which of a subject's facts a question wants: the latest, the highest, those in force, or all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fhir_mapping.pages.model import Measure
from fhir_mapping.placement import SERIES_DOCUMENTS
from gateway.memory.questions.searching import Item
from gateway.memory.questions.subjects import Subject
from gateway.memory.questions.vocabulary import word_list

_ENDS = frozenset({"latest", "first"})
_EXTREMES = frozenset({"highest", "lowest"})
_WHOLE_SERIES = {"every", "trend", "compare", "count", "average", "abnormal", "past"}
_CAN_END = ("problems", "medications", "allergies", "care", "alerts")


@dataclass(frozen=True)
class Pick:
    choices: frozenset[str] = frozenset()
    """Among latest, first, highest, lowest and reasons. With none, all are wanted."""
    count: int = 1
    standing: Literal["current", "ended", "any"] = "any"
    sifts_values: bool = False
    """Whether only results that are abnormal, or past the question's limit, count."""
    counts_denials: bool = False
    """Whether "no dizziness" in a note counts as dizziness."""

    @property
    def end(self) -> Literal["latest", "first"] | None:
        return "latest" if self.choices == {"latest"} else "first" if self.choices == {"first"} else None


LATEST = Pick(frozenset({"latest"}))


def pick_for(subject: Subject, document: str) -> Pick:
    clause = subject.clause
    intents = _settled_intents(subject)
    if document in SERIES_DOCUMENTS:
        return _sifting(subject, intents, _pick_of_series(subject, intents))
    pick = Pick(frozenset(intents & _ENDS), clause.count)
    if document == "medications" and "why" in intents and not intents & {*_ENDS, "current"}:
        return Pick(frozenset({"reasons"}))
    if document in _CAN_END:
        return _pick_by_standing(subject, document, intents, pick)
    wants_one = document == "notes" and not (clause.is_dated or subject.terms or intents & _WHOLE_SERIES)
    return LATEST if wants_one and not pick.choices else pick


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
    return list(filter(set(chosen).__contains__, items))


def measure_of(item: Item, part: str = "") -> Measure | None:
    """The number that stands for a result: the systolic pressure, unless another part is asked for."""
    numeric = [measure for measure in item.fact.measures if measure.number is not None]
    return next((measure for measure in numeric if part in measure.name.lower() or not measure.name), None)


def _settled_intents(subject: Subject) -> set[str]:
    """Drops a "first" or "latest" that does not mean to leave the rest out."""
    clause, intents = subject.clause, set(subject.clause.intents)
    if clause.count > 1:
        return intents - {"past"} | ({"latest"} if "past" in intents else set())
    # "The latest A1c and how it has changed" needs them all; "how it changed from first to last" does not.
    is_history = "count" in intents or ("every" if intents >= _ENDS else "trend") in intents
    lists_beginnings = clause.periods and not subject.terms and not clause.says("first earliest oldest")
    if is_history:
        return intents - _ENDS - ({"current"} if subject.document in SERIES_DOCUMENTS else set())
    return intents - {"first"} if lists_beginnings else intents


def _pick_of_series(subject: Subject, intents: set[str]) -> Pick:
    clause, is_low_bad = subject.clause, any(term.low_is_bad for term in subject.terms)
    worst, best = ("lowest", "highest") if is_low_bad else ("highest", "lowest")
    meant = {"worst": worst, "best": best, "current": "latest"}
    choices = frozenset(meant.get(intent, intent) for intent in intents) & (_ENDS | _EXTREMES)
    is_many = bool(subject.terms) and not word_list("many").isdisjoint(clause.typed)
    if clause.says("previous prior") and intents - {"compare", "latest", "current"} == {"past"} and not is_many:
        return Pick(LATEST.choices, 2)
    if choices and not (choices == {"latest"} and "compare" in intents and clause.count == 1):
        return Pick(choices, clause.count)
    return (
        Pick()
        if intents & _WHOLE_SERIES or is_many or clause.says("been") or clause.is_dated or clause.limits
        else LATEST
    )


def _sifting(subject: Subject, intents: set[str], pick: Pick) -> Pick:
    """To "is her A1c above 7?" the answer is the latest A1c, and not the latest that was."""
    clause = subject.clause
    asks_whether = clause.typed[0] in word_list("yes_or_no") and bool(subject.terms)
    is_about_now = clause.typed[0] in ("is", "are") and not (
        clause.is_dated or clause.says("any there") or "every" in intents
    )
    if not (clause.limits or "abnormal" in intents) or (asks_whether and pick.end):
        return pick
    return LATEST if asks_whether and is_about_now else replace(pick, sifts_values=True)


def _pick_by_standing(subject: Subject, document: str, intents: set[str], pick: Pick) -> Pick:
    is_named = bool(subject.terms)
    if "ended" in intents and "current" not in intents:
        if is_named and document == "medications":
            return pick if pick.choices else LATEST
        return pick if is_named else replace(pick, standing="ended")
    if "current" in intents and not intents & {"past", "ended", "first"}:
        return replace(pick, standing="current")
    if "past" in intents and not (is_named or intents & {"every", "current"} or subject.clause.periods):
        return replace(pick, standing="ended")
    lists_all = document == "allergies" or (is_named and document != "medications") or subject.title == "devices"
    return pick if pick.choices or lists_all or _looks_back(subject, intents) else Pick(standing="current")


def _looks_back(subject: Subject, intents: set[str]) -> bool:
    """By "all her medications" are meant those that she takes, but not by "all that she ever took"."""
    clause = subject.clause
    is_whole = "every" in intents and (bool(subject.terms) or clause.says("ever history hx lifetime pmh pmhx timeline"))
    is_in_the_past = not word_list("past_tense").isdisjoint(clause.typed) or clause.says("times")
    return is_whole or is_in_the_past or clause.is_dated or bool(intents & {"trend", "past", "ended"})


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
