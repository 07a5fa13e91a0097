"""JSON whose decimals keep their precision: in FHIR, 1.50 is not 1.5."""

import re
from decimal import Decimal
from typing import Any

import msgspec

Json = dict[str, Any]

OBJECT_PER_LINE = re.compile(rb"\s*\{[^\n]*\}\s*\n\s*\{")
"""How NDJSON starts."""

decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def is_reordering(one: bytes, other: bytes) -> bool:
    """Whether two compact texts say the same, digit for digit, whatever the order of their elements."""
    return one == other or (len(one) == len(other) and _encode_sorted(decode(one)) == _encode_sorted(decode(other)))
