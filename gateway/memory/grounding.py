"""Whether what a model wrote stays within what it was shown."""

import re

_NUMBER = re.compile(r"\d{4}-\d\d-\d\d|\d*\.?\d+")
_REFERENCE = re.compile(r"\b[A-Z][A-Za-z]+/[\w~=+:-]+(?:\.[\w-]+)*")
# "One" is left out, being more often a pronoun.
_SPELT = re.compile(
    r"\b(?:(?:one|zero) point|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty"
    r"|fifty|sixty|seventy|eighty|ninety|hundred|thousand)\b",
    re.I,
)


def is_grounded(written: str, shown: str) -> bool:
    """Every citation, date and number must be there as it stands. The digits of an id do not count as numbers."""
    numbers = set(_NUMBER.findall(_REFERENCE.sub(" ", shown)))
    numbers |= {number[:4] for number in numbers if "-" in number}
    cites_what_was_shown = set(_REFERENCE.findall(written)) <= set(_REFERENCE.findall(shown))
    spells_what_was_shown = set(_SPELT.findall(written.lower())) <= set(_SPELT.findall(shown.lower()))
    return (
        cites_what_was_shown
        and spells_what_was_shown
        and numbers.issuperset(_NUMBER.findall(_REFERENCE.sub(" ", written)))
    )
