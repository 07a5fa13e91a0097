"""Character sets, by HL7's names (table 0211) or by Python's."""

import codecs
from functools import lru_cache

UTF_8 = "utf-8"
UTF_16_STARTS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"M\0S\0H\0", b"\0M\0S\0H")

_HL7_NAMES = {
    "": UTF_8,
    # Senders that claim ASCII often send more, and UTF-8 contains it.
    "ASCII": UTF_8,
    "ISO IR6": UTF_8,
    "UNICODE": UTF_8,
    "UNICODE UTF-8": UTF_8,
    "ISO IR14": "shift_jis",
    "ISO IR87": "iso2022_jp",
    "ISO IR159": "iso2022_jp_2",
    "GB 18030-2000": "gb18030",
    "KS X 1001": "euc_kr",
    "BIG-5": "big5",
    # The two differ only where ISO 8859-1 has control codes, which are in practice Windows' quotes and dashes.
    "8859/1": "cp1252",
    **{f"8859/{part}": f"iso8859-{part}" for part in (2, 3, 4, 5, 6, 7, 8, 9, 15)},
}
_FAMILIES = ("utf-8", "ascii", "iso", "cp", "koi8", "mac-", "gb", "big5", "euc", "shift_jis", "tis")
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)}


@lru_cache(maxsize=64)
def codec_for(charset: str) -> str | None:
    """Python's codec for a character set in which delimiters are ASCII bytes, or None for any other."""
    try:
        codec = codecs.lookup(_HL7_NAMES.get(charset.strip().upper(), charset)).name
    except LookupError, ValueError:
        return None
    return codec if codec.startswith(_FAMILIES) and b"MSH|".decode(codec, "replace") == "MSH|" else None


def decode(raw: bytes, codec: str) -> tuple[str, bool]:
    """The text, and whether every byte fitted. Those that do not are read as Windows-1252, the usual culprit."""
    try:
        return raw.decode(codec), True
    except UnicodeDecodeError:
        try:
            return raw.decode(codec, "surrogateescape").translate(_STRAY_BYTES), False
        except UnicodeDecodeError:
            return raw.decode("latin-1").translate(_STRAY_BYTES), False
