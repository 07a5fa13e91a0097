"""Whether what a model wrote stays within what it was shown."""

import re

_NUMBER = re.compile(r"\d{4}-\d\d-\d\d|\d*\.?\d+")
_REFERENCE = re.compile(r"\b[A-Z][A-Za-z]+/[\w~=+:-]+(?:\.[\w-]+)*")


def is_grounded(written: str, shown: str) -> bool:
    """Every citation, date and number must be there as it stands. The digits of an id do not count as numbers."""
    numbers = set(_NUMBER.findall(_REFERENCE.sub(" ", shown)))
    numbers |= {number[:4] for number in numbers if "-" in number}
    cites_what_was_shown = set(_REFERENCE.findall(written)) <= set(_REFERENCE.findall(shown))
    return cites_what_was_shown and numbers.issuperset(_NUMBER.findall(_REFERENCE.sub(" ", written)))
