"""Words in a form in which a question's and a label's can be compared."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_lowercase

Phrase = tuple[str, ...]

# `PHQ2`, `PHQ-2` and `PHQ 2` are alike, and `A1c` and `T2DM` stay whole.
_WORD = re.compile(r"§\d+|\d+(?:\.\d+)?(?![a-z]\d)|\*?[a-z]+(?:\d+[a-z]+)*|[,;?!]|\.(?= |$)")
_NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_AMERICAN = {
    re.compile("[ao]e(?=..)"): "e",
    re.compile("(?<=...)our$"): "or",
    re.compile("(?<=...)is(?=e[dr]?$|ation|ing)"): "iz",
    re.compile("tre$"): "ter",
    re.compile("sulph"): "sulf",
    re.compile("leuco"): "leuko",
}
NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split(), 2)} | {"eighteen": "18"}
NUMBERS |= {word: f"{number}0" for number, word in enumerate(_TENS.split(), 2)}
_PLURAL = re.compile(r"(?<=ss|sh)es$|(?<=tch)es$|(?<=x)es$|(?<=..[^siu])s$|(?<=^(?:ut|pp|ur)i)s$|(?<=^ssri)s$")
_ENDING = re.compile(r"(?<=.{5})(ations?|ated|ions?|ing|ed|al|ic|e|y)$")


def typed_words(text: str) -> list[str]:
    """In lower case, with the punctuation that separates clauses."""
    plain = unicodedata.normalize("NFKD", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")).lower()
    plain = "".join(each for each in plain if unicodedata.category(each) not in ("Mn", "Cf"))
    return _WORD.findall(re.sub(r"'(s|ve|m|re|d|ll)\b|n't\b", "", plain).replace("&", " and "))


@lru_cache(maxsize=8192)
def phrase_of(text: str) -> Phrase:
    return tuple(stem(word) for word in typed_words(text) if word not in ",;?!.")


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """American and singular. The result need not be a word, only the same for all that are spelled alike."""
    word = NUMBERS.get(word, word)
    word = word[:-3] + "y" if len(word) > 4 and word.endswith("ies") else _PLURAL.sub("", word)
    for british, american in _AMERICAN.items():
        word = british.sub(american, word)
    return word


@lru_cache(maxsize=16384)
def root(word: str) -> str:
    """What `intubated` and `intubation` share."""
    return _ENDING.sub("", word)


def one_slip_away(word: str) -> Iterator[str]:
    """With one letter dropped, swapped, changed or added. People seldom get the first letter wrong."""
    for cut in range(1, len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        for letter in ascii_lowercase:
            yield from (head + letter + tail[1:], head + letter + tail)
