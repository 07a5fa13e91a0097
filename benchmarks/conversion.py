"""HL7 v2 to FHIR JSON in a second of one core's time. No message is converted twice, and the converters take turns."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from benchmarks.figures import Figure, faster
from benchmarks.messages import admission, results
from benchmarks.peers.converters import bridge, linuxforhealth_rate
from fhir_mapping.exact_json import encode
from fhir_mapping.v2 import Definitions, convert

ROUNDS = 9
KINDS = {
    "ADT^A01": (admission, 1000),
    "ORU^R01, 12 results": (partial(results, 12), 1000),
    "ORU^R01, 120 results": (partial(results, 120), 100),
}


_DEFINITIONS = Definitions()


def ours(raw: bytes) -> bytes:
    """As `chartgate convert` does it."""
    return encode(convert(raw, definitions=_DEFINITIONS).bundle())


def rate(converter: Callable[[bytes], bytes], messages: list[bytes]) -> float:
    began = time.process_time()
    for raw in messages:
        converter(raw)
    return len(messages) / (time.process_time() - began)


def figures() -> Iterator[Figure]:
    for kind, (make, count) in KINDS.items():
        rounds = ([make() for _ in range(count)] for _ in range(ROUNDS))
        our_rate, their_rate = map(
            median, zip(*((rate(ours, each), rate(bridge, each)) for each in rounds), strict=True)
        )
        yield faster(f"Convert {kind}", our_rate, "hl7v2-fhir-bridge", their_rate, 2)
        yield faster(
            f"Convert {kind}", our_rate, "LinuxForHealth", linuxforhealth_rate([make() for _ in range(count // 3)]), 2
        )
