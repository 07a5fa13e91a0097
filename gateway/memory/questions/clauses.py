"""Splits a question into clauses of one subject each, and lets them share what was said only once."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from gateway.memory.questions.periods import Period
from gateway.memory.questions.tokens import Limit, Token
from gateway.memory.questions.vocabulary import Concept, medical_stems, word_list
from gateway.memory.questions.words import stem

_COUNTED = ("latest", "first", "highest", "lowest", "past")
_OF_AN_EVENT = ("latest", "first", "ended", "past")
_NEW_QUESTION = word_list("listing") | {"how", "why"}
_NOT_A_NOUN = re.compile(r".{3,}(ly|ed|ing|est|ful|ish)$")
_MEDICAL_ENDING = re.compile(r"(itis|osis|emia|oma|pathy|ectomy|scopy|gram|graphy|plasty|algia|uria|ase|mab|cin)$")


@dataclass(eq=False)
class Clause:
    sentence: int = 0
    things: list[Token] = field(default_factory=list)
    """What is named: entries of the tables, and words that only a label could explain."""
    places: list[Concept] = field(default_factory=list)
    intents: set[str] = field(default_factory=set)
    count: int = 1
    periods: list[Period] = field(default_factory=list)
    anchors: list[tuple[str, Clause]] = field(default_factory=list)
    reach: timedelta | None = None
    """How far from its anchor, as in "the six months after"."""
    limits: list[Limit] = field(default_factory=list)
    excluded: list[Token] = field(default_factory=list)
    typed: list[str] = field(default_factory=list)

    @property
    def has_subject(self) -> bool:
        return bool(self.things) or any(place.table == "shelves" for place in self.places)

    @property
    def is_dated(self) -> bool:
        return bool(self.periods or self.anchors)

    def says(self, words: str) -> bool:
        """Whether any of these words was typed."""
        return not set(words.split()).isdisjoint(self.typed)

    def absorb(self, other: Clause) -> None:
        """Take over what a clause without a subject said."""
        self.places += other.places
        self.intents |= other.intents
        self.count = max(self.count, other.count)
        self.periods += other.periods
        self.anchors += other.anchors
        self.reach = self.reach or other.reach
        self.limits += other.limits
        self.excluded += other.excluded
        self.typed += other.typed


def clauses_of(tokens: list[Token]) -> list[Clause]:
    found = [_with_anchors(sentence, some) for sentence, some in _split(tokens)]
    # In "do you know when I had my flu jab?" the event is all that is asked about.
    if not any(clause.has_subject or clause.places for clause in found):
        found = [_clause(sentence, some) for sentence, some in _split(tokens)]
    # "What is she taking, and what was her A1c?" has two subjects; "What was her A1c, and when was it measured?" one.
    subjects = [clause for clause in found if clause.has_subject or _is_a_list_by_hint(clause)]
    found = [clause for clause in found if not (clause in subjects and _sets_the_scene(clause, subjects))]
    subjects = [clause for clause in subjects if clause in found and not _points_back(clause, subjects)]
    if not subjects:
        subjects = [next((clause for clause in found if clause.places), found[0])] if found else []
    for index, clause in enumerate(found):
        if clause not in subjects:
            _nearest(found, index, subjects).absorb(clause)
    return subjects


def _sets_the_scene(clause: Clause, subjects: list[Clause]) -> bool:
    """As "She has diabetes" does before "What was her last A1c?"."""
    later = [other for other in subjects if other.sentence > clause.sentence and other.typed[0] in word_list("asking")]
    is_statement = clause.typed[0] in word_list("setting_the_scene") and not clause.intents
    return is_statement and any(other.things and "it" not in other.typed for other in later)


def _points_back(clause: Clause, subjects: list[Clause]) -> bool:
    """As "the last test" does in "her LDL at the first and the last test"."""
    is_bare = not clause.things and {place.title for place in clause.places} <= {"tests", "levels"}
    return is_bare and any(other.things for other in subjects)


def _is_a_list_by_hint(clause: Clause) -> bool:
    is_open = clause.typed[:1] in (["what"], ["which"]) and not {"dose", "dosage", "it", "them"} & set(clause.typed[:2])
    return is_open and any(place.title in ("medications", "problems") for place in clause.places)


def _nearest(found: list[Clause], index: int, subjects: list[Clause]) -> Clause:
    """In "the first and latest A1c" the subject follows; in "A1c, first and latest" it went before."""
    before, after = ([c for c in side if c in subjects] for side in (found[:index], found[index:]))
    if after and (not before or after[0].sentence == found[index].sentence != before[-1].sentence):
        return after[0]
    is_leading = after and after[0].sentence == found[index].sentence and not found[index].periods
    return after[0] if is_leading else before[-1]


def _split(tokens: list[Token]) -> Iterator[tuple[int, list[Token]]]:
    sentence, some = 0, list[Token]()
    for token in [*tokens, Token("stop", (".",))]:
        if token.kind not in ("joining", "stop"):
            sentence += not some and token.typed[0] in word_list("asking")
            some.append(token)
        elif some:
            yield sentence, some
            sentence, some = sentence + (token.kind == "stop"), []


def _with_anchors(sentence: int, tokens: list[Token]) -> Clause:
    rest, anchors = list[Token](), []
    while tokens:
        token, *tokens = tokens
        event = _event(tokens) if token.kind == "anchors" else []
        others = [each for each in tokens if not any(each is part for part in event)]
        if event and _is_anchor(token, _clause(sentence, event), _clause(sentence, rest + others)):
            anchors.append(("during" if token.name == "at" else token.name, _clause(sentence, event)))
            tokens = others
        else:
            rest.append(token)
    clause = _clause(sentence, rest)
    clause.anchors, clause.typed = anchors, clause.typed or [""]
    return clause


def _event(tokens: list[Token]) -> list[Token]:
    """The words after "before" or "since" that name the event."""
    event: list[Token] = []
    for token in tokens:
        is_named = any(each.kind == "thing" or _is_visit(each.senses) for each in event)
        starts_another = token.kind == "thing" and is_named and event[-1].kind != "thing"
        is_other_intent = token.kind == "intents" and token.name not in _OF_AN_EVENT
        is_next_question = is_named and token.typed[0] in ("has", "have", "did", "does", "is", "any")
        if token.typed[0] in _NEW_QUESTION or token.kind == "limit" or starts_another or is_next_question:
            break
        event += [token] * (not is_other_intent)
    return event


def _is_anchor(word: Token, event: Clause, rest: Clause) -> bool:
    if word.name != "at":
        is_known = any(each.kind == "thing" for each in event.things) or (word.name != "during" and event.has_subject)
        return is_known or _is_visit(event.places) or any(place.title == "problems" for place in event.places)
    is_particular = bool(event.intents or event.periods) and _is_visit(event.places)
    is_of_something = (rest.has_subject or bool(rest.places)) and not _is_visit(rest.places)
    return is_of_something and (is_particular or (word.text == "at" and "diagnosis" in event.typed))


def _is_visit(places: Iterable[Concept]) -> bool:
    return any(place.table == "shelves" and place.shelves.startswith("encounters") for place in places)


def _clause(sentence: int, tokens: list[Token]) -> Clause:
    clause = Clause(sentence, typed=[word for token in tokens for word in token.typed])
    for index, token in enumerate(tokens):
        if token.kind == "intents":
            clause.intents.add(token.name)
        elif token.kind == "place":
            clause.places += token.senses
        elif isinstance(token.value, Period):
            clause.periods.append(token.value)
        elif isinstance(token.value, timedelta):
            clause.reach = token.value
        elif token.value:
            clause.limits.append(token.value)
        elif _is_count(tokens, index):
            clause.count = int(token.text)
        elif token.kind == "thing" or _modifies(tokens, index) or (token.kind == "unknown" and _narrows(tokens, index)):
            (clause.excluded if "except" in clause.intents else clause.things).append(token)
    return clause


def _is_count(tokens: list[Token], index: int) -> bool:
    """As in "the last 3" and "the 3 highest", but not in "stage 3 first diagnosed"."""
    before, after = tokens[:index][-1:], [each for each in tokens[index + 1 :] if each.text != "to"][:1]
    is_number = tokens[index].text.isdecimal() and 0 < int(tokens[index].text) < 1000
    is_part_of_name = any(each.kind in ("thing", "unknown") for each in before)
    return is_number and not is_part_of_name and any(e.kind == "intents" and e.name in _COUNTED for e in before + after)


def _modifies(tokens: list[Token], index: int) -> bool:
    """As "target" does in "target weight", but not in "is her weight on target?"."""
    word, following = tokens[index].text, tokens[index + 1 : index + 2]
    return word in word_list("modifiers") and any(each.kind == "thing" for each in following)


def _narrows(tokens: list[Token], index: int) -> bool:
    """Whether an unknown word is part of the subject. Dropping one that is would answer another question."""
    word = tokens[index].text
    if stem(word) in medical_stems() or _MEDICAL_ENDING.search(word):
        return True
    if _is_command(tokens, index):
        return False
    has_thing = any(token.kind == "thing" for token in tokens)
    shelves = [place for token in tokens for place in token.senses if place.table == "shelves"]
    if _NOT_A_NOUN.match(word) and not _is_inside_a_name(tokens, index):
        return not (has_thing or shelves)
    # "Is narcolepsy among her problems?" is about the word; "what problems plague her?" is not.
    # A visit with no "last" or date beside it is the scene of some other question: "where can I park at the clinic?".
    is_particular = any(token.kind in ("intents", "period") for token in tokens)
    asks_for_list = is_particular if _is_visit(shelves) else shelves and tokens[0].typed[0] in word_list("listing")
    if not (has_thing or asks_for_list):
        return True
    kind = "thing" if has_thing else "place"
    before, after = tokens[:index][::-1], tokens[index + 1 :]
    is_modifier = next((each.kind == kind for each in after if each.kind != "unknown"), False)
    return is_modifier or _is_complement(before, kind)


def _is_inside_a_name(tokens: list[Token], index: int) -> bool:
    """As "bitewing" is in "the bitewing X-ray"."""
    is_led = any(each.kind == "intents" or each.text in word_list("determiners") for each in tokens[:index][-1:])
    return is_led and tokens[index].text.endswith("ing") and any(e.kind == "thing" for e in tokens[index + 1 :][:1])


def _is_command(tokens: list[Token], index: int) -> bool:
    """As "rattle" is in "rattle off her diagnoses"."""
    return index == 0 and any(each.text in word_list("after_a_verb") for each in tokens[1:2])


def _is_complement(before: list[Token], kind: str) -> bool:
    """As "pancreas" is in "cancer of the pancreas". `before` runs backwards from the word."""
    passed = word_list("linking") | word_list("determiners")
    return next((each.kind == kind for each in before if each.kind != "unknown" and each.text not in passed), False)
