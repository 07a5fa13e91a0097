"""Lists of JSON records, decoded one by one so that a bad record costs no other."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec import Raw

from fhir_mapping.errors import ChartgateError
from fhir_mapping.exact_json import OBJECT_PER_LINE

Placed = tuple[str, Raw | bytes]


def records_in(text: bytes, where: str) -> list[Placed]:
    """From an array, one object, or an object on each line."""
    if OBJECT_PER_LINE.match(text):
        return [(f"{where}, line {n}", line) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    if not text.lstrip().startswith(b"["):
        return [(where, text)]
    try:
        return [(f"{where}, record {n}", raw) for n, raw in enumerate(msgspec.json.decode(text, type=list[Raw]), 1)]
    except (ValueError, RecursionError) as error:
        raise _problem(where, error) from None


def read_each[T, R](
    records: Iterable[Placed], shape: type[T], read: Callable[[T], list[R]]
) -> Iterator[R | ChartgateError]:
    decode = msgspec.json.Decoder(shape, strict=False).decode
    for where, record in records:
        try:
            yield from read(decode(record))
        except (ValueError, OverflowError, RecursionError) as error:
            yield _problem(where, error)


def _problem(where: str, error: Exception) -> ChartgateError:
    return ChartgateError(where, "JSON is nested too deeply" if isinstance(error, RecursionError) else str(error))
