"""JSON whose decimals keep their precision: in FHIR, 1.50 is not 1.5."""

from decimal import Decimal
from typing import Any

import msgspec

Json = dict[str, Any]

decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
