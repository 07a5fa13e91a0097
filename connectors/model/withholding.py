"""Takes known names and identifiers out of a prompt. Free text may hold others that nobody listed."""

import re
from collections.abc import Collection

PLACEHOLDER = "[withheld]"

_LETTER_OR_DIGIT = r"[^\W_]"


def without(identifiers: Collection[str], text: str) -> str:
    """Replace each identifier where it stands as whole words, in any case."""
    # Longest first, so that "Ann" does not leave the rest of "Ann-Marie" behind.
    phrases = sorted(filter(None, map(_phrase, identifiers)), key=len, reverse=True)
    if not phrases:
        return text
    pattern = f"(?<!{_LETTER_OR_DIGIT})(?:{'|'.join(phrases)})(?!{_LETTER_OR_DIGIT})"
    return re.sub(pattern, PLACEHOLDER, text, flags=re.IGNORECASE)


def _phrase(identifier: str) -> str:
    return r"\s+".join(map(re.escape, identifier.split()))
