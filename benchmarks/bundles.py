"""More patients than the six that ship: copies of them under new ids and numbers."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

from fhir_mapping.exact_json import decode, encode
from gateway.demo.patients import fixture_files

_UUID_START = re.compile(rb"[0-9a-f]{8}(?=-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})")
_chance = Random(2)


def bundles(copies: int) -> Iterator[bytes]:
    originals = [gzip.decompress(file.read_bytes()) for file in fixture_files()]
    for mask in (_chance.getrandbits(32) for _ in range(copies)):
        yield from (
            _UUID_START.sub(lambda start, mask=mask: b"%08x" % (int(start[0], 16) ^ mask), each) for each in originals
        )


def write_bundles(folder: Path, copies: int) -> Path:
    folder.mkdir()
    for number, bundle in enumerate(bundles(copies)):
        (folder / f"{number}.json").write_bytes(bundle)
    return folder


def write_ndjson(file: Path, copies: int) -> Path:
    """As a Bulk export would give them, with references by type and id."""
    with file.open("wb") as out:
        for entries in (decode(bundle)["entry"] for bundle in bundles(copies)):
            names = {e["fullUrl"].encode(): "{resourceType}/{id}".format_map(e["resource"]).encode() for e in entries}
            lines = b"".join(encode(entry["resource"]) + b"\n" for entry in entries)
            out.write(re.sub(rb"urn:uuid:[0-9a-f-]{36}", lambda urn, names=names: names.get(urn[0], urn[0]), lines))
    return file
