"""A question as a row of tokens: things, places in the chart, intents, periods, and words that no table knows."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Literal, NamedTuple

from fhir_mapping.wording import short_name
from gateway.memory.questions.periods import Calendar, Period
from gateway.memory.questions.vocabulary import REWRITES, Concept, meanings, medical_stems, roles, spellings, stems
from gateway.memory.questions.words import NUMBERS, Phrase, one_slip_away, stem, typed_words

Kind = Literal["thing", "place", "intents", "anchors", "joining", "stop", "period", "limit", "unknown", "filler"]

_LONGEST_PHRASE = 7
_SHORTEST_TYPO = 6
_COMPARISONS = {
    ">=": r">=|≥|\bat least|\bat or above",
    "<=": r"<=|≤|\bat most|\bat or below",
    ">": r">|\b(?:above|over|exceed\w*|(?:greater|more|higher) than)",
    "<": r"<|\b(?:below|under|(?:less|lower) than)",
}
_NUMBER_AND_UNIT = (
    r" ?(\d+(?:\.\d+)?)(?:/(\d+))?(?! times| years| months)(?: ?(%|[a-z]+/[a-z]+|mmhg|kg|lbs?|pounds|bpm|cm)(?!\w))?"
)
_DAYS_IN = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.5, "year": 365.25}
_REACH = re.compile(
    rf"\b(?:in|within|during|over|for) (?:the )?(?:first |last |a )?(\d{{1,3}} )?({'|'.join(_DAYS_IN)})s? "
    r"(?=(?:before|after|following|prior to|preceding|leading up to) \D)"
)


class Limit(NamedTuple):
    """As in "above 5.5", or with two numbers "above 140/90"."""

    comparison: str
    numbers: tuple[float, ...]
    unit: str


@dataclass(frozen=True)
class Token:
    kind: Kind
    typed: tuple[str, ...]
    name: str = ""
    senses: tuple[Concept, ...] = ()
    value: Period | Limit | timedelta | None = None

    @property
    def text(self) -> str:
        return " ".join(self.typed)


class Tokeniser:
    """`labels` are the chart's own names for things, and `ignored` are the words of the patient's name."""

    def __init__(self, calendar: Calendar, labels: Mapping[Phrase, Concept], ignored: Collection[str]) -> None:
        self._calendar = calendar
        self._labels = labels
        self._ignored = ignored
        self._label_stems = {word for label in labels for word in label}
        self._is_quoting = False
        self._values: list[Period | Limit | timedelta] = []

    def tokens(self, question: str) -> Iterator[Token]:
        self._is_quoting = has_terminology(question)
        typed = [self._corrected(word) for word in typed_words(self._marked(question))]
        stemmed, start = [stem(word) for word in typed], 0
        while start < len(typed):
            token = self._longest(typed[start:], stemmed[start:])
            start += len(token.typed)
            yield token

    def _marked(self, question: str) -> str:
        text = short_name(question.replace("§", " ")).lower()
        text = re.sub(r"[a-z]+", lambda word: NUMBERS.get(word[0], word[0]), text)
        for pattern, plain in REWRITES.items():
            text = re.sub(pattern, plain, text)
        text = _REACH.sub(lambda found: self._mark(timedelta(int(found[1] or 1) * _DAYS_IN[found[2]])), text)
        text = self._calendar.replace_periods(text, self._mark)
        for comparison, pattern in _COMPARISONS.items():
            text = re.sub(f"(?:{pattern}){_NUMBER_AND_UNIT}", partial(self._mark_limit, comparison), text)
        return text

    def _mark_limit(self, comparison: str, found: re.Match[str]) -> str:
        numbers = tuple(float(number) for number in found.groups()[:2] if number)
        return self._mark(Limit(comparison, numbers, found[3] or ""))

    def _mark(self, value: Period | Limit | timedelta) -> str:
        self._values.append(value)
        return f" §{len(self._values) - 1} "

    def _corrected(self, word: str) -> str:
        """Only if the known words that are a slip away all mean the same."""
        if len(word) == 3 and word.endswith("s") and (word[:2],) in meanings() and not self._is_known(word):
            return word[:2]
        if len(word) < _SHORTEST_TYPO or not word.isalpha() or self._is_known(word):
            return word
        known = (each for each in one_slip_away(word) if each in spellings() or each in self._label_stems)
        near = {meanings().get((stem(each),), [stem(each)])[0]: each for each in known}
        return next(iter(near.values())) if len(near) == 1 else word

    def _is_known(self, word: str) -> bool:
        lists = (stems("filler"), medical_stems(), self._label_stems, self._ignored)
        return word in spellings() or any(stem(word) in known for known in lists) or (stem(word),) in roles()

    def _longest(self, typed: list[str], stemmed: list[str]) -> Token:
        tabled = next(filter(None, (_tabled(typed[:n], stemmed[:n]) for n in range(_LONGEST_PHRASE, 0, -1))), None)
        quoted = self._quoted(typed, stemmed)
        if quoted and (not tabled or len(quoted.typed) + self._is_quoting > len(tabled.typed)):
            return quoted
        return tabled or self._single(typed[0], stemmed[0])

    def _quoted(self, typed: list[str], stemmed: list[str]) -> Token | None:
        """A label of several words, given word for word. Its commas and its "first" are then just part of it."""
        found, words = None, list[str]()
        for length, word in enumerate(stemmed[:40] if stemmed[0] in self._label_stems else (), 1):
            words += [word] * (word not in ",.;")
            if (len(words) > 1 or self._is_quoting) and word not in ",.;" and (label := self._labels.get(tuple(words))):
                found = Token("thing", tuple(typed[:length]), senses=(label,))
        return found

    def _single(self, word: str, stemmed: str) -> Token:
        if word.startswith("§"):
            value = self._values[int(word[1:])]
            return Token("limit" if isinstance(value, Limit) else "period", (word,), value=value)
        if word in ",;?!.":
            return Token("joining" if word == "," else "stop", (word,))
        is_filler = (stemmed in stems("filler") and stemmed not in stems("clinical")) or stemmed in self._ignored
        return Token("filler" if is_filler else "unknown", (word,))


def has_terminology(question: str) -> bool:
    """Nobody types "(disorder)" or "[Mass/volume]" except to give a name exactly."""
    return short_name(question) != question


def _tabled(typed: list[str], stemmed: list[str]) -> Token | None:
    if senses := meanings().get(tuple(stemmed)):
        things = tuple(sense for sense in senses if not sense.is_place)
        return Token("thing" if things else "place", tuple(typed), senses=things or tuple(senses))
    if role := roles().get(tuple(stemmed)):
        kinds: dict[str, Kind] = {"intents": "intents", "anchors": "anchors", "joining": "joining"}
        return Token(kinds.get(role[0], "filler"), tuple(typed), role[1])
    return None
