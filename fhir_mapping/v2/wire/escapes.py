"""Delimiters and escape sequences (HL7 v2 chapter 2, "Use of escape sequences in text fields")."""

import re
from functools import lru_cache
from typing import NamedTuple

from fhir_mapping.v2.wire.charsets import UTF_8, decode


class Delimiters(NamedTuple):
    field: str = "|"
    component: str = "^"
    repeat: str = "~"
    escape: str = "\\"
    subcomponent: str = "&"


STANDARD = Delimiters()
_LETTERS = "FSRET"
_MEANINGS = {**dict(zip(_LETTERS, STANDARD, strict=True)), "P": "#", ".br": "\n", ".ce": "\n"}
_SEQUENCE = r"[FSRETPHN]|X(?:[0-9A-Fa-f]{2})++|\.(?:br|ce|fi|nf|(?:sp|sk|in|ti) ?[+-]?[0-9]{0,3})"
_ESCAPED = re.compile(rf"\\({_SEQUENCE})\\")


@lru_cache(maxsize=64)
def delimiters_of(separator: str, encoding_characters: str) -> Delimiters | None:
    """The delimiters that MSH-1 and MSH-2 declare, or None if they could not delimit anything."""
    # A trip through a string literal doubles the backslash or loses it.
    declared = separator + encoding_characters.replace("\\\\", "\\").replace("^~&", "^~\\&")
    found = Delimiters(*declared[:5])
    usable = len(set(found)) == 5 and all("!" <= mark <= "~" and not mark.isalnum() for mark in found)
    return found if usable and 2 <= len(declared) <= 6 else None


def unescape(text: str) -> str:
    """Plain text, in one pass. A backslash that starts no known sequence, as in a Windows path, is kept."""
    return _ESCAPED.sub(_meaning, text) if "\\" in text else text


def _meaning(match: re.Match[str]) -> str:
    sequence = match[1]
    if sequence[0] == "X":
        return decode(bytes.fromhex(sequence[1:]), UTF_8)[0]
    if sequence.startswith((".sp", ".sk")):
        return "\n" if sequence[2] == "p" else " "
    return _MEANINGS.get(sequence, "")


def escape(text: str, delimiters: Delimiters = STANDARD) -> str:
    return text.translate(_escapes(delimiters))


@lru_cache(maxsize=64)
def _escapes(delimiters: Delimiters) -> dict[int, str]:
    # Control characters would end the segment, or the MLLP frame.
    sequences = {code: f"X{code:02X}" for code in range(32)} | dict(zip(map(ord, delimiters), _LETTERS, strict=True))
    return {code: delimiters.escape + sequence + delimiters.escape for code, sequence in sequences.items()}


def standardise(text: str, delimiters: Delimiters, codec: str) -> str:
    """The same message in the standard delimiters, its hexadecimal escapes in UTF-8: all later code assumes both."""
    if delimiters == STANDARD and (codec == UTF_8 or "\\X" not in text):
        return text
    marks = {ord(mark): escape(mark) for mark in STANDARD} | dict(zip(map(ord, delimiters), STANDARD, strict=True))
    pieces = re.split(f"{re.escape(delimiters.escape)}({_SEQUENCE}){re.escape(delimiters.escape)}", text)
    pieces[::2] = [plain.translate(marks) for plain in pieces[::2]]
    pieces[1::2] = [_standard_sequence(sequence, delimiters, codec) for sequence in pieces[1::2]]
    return "".join(pieces)


def _standard_sequence(sequence: str, delimiters: Delimiters, codec: str) -> str:
    if sequence in _LETTERS:
        return escape(delimiters[_LETTERS.index(sequence)])
    if sequence[0] == "X":
        sequence = "X" + decode(bytes.fromhex(sequence[1:]), codec)[0].encode().hex().upper()
    return f"\\{sequence}\\"
