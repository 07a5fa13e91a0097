"""Importing Synthea's output and pulling it from HAPI, as whole processes."""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.bundles import write_bundles, write_ndjson
from benchmarks.figures import SCALES, Figure, costs, faster
from benchmarks.processes import Cost, chartgate, hapi, scratch, timed
from fhir_mapping.exact_json import decode, encode
from gateway.demo.patients import FHIR_HEADERS, as_transaction

COPIES = 3
PARSE = """
import gzip, pathlib, sys
from fhir.resources.R4B.bundle import Bundle
for file in pathlib.Path(sys.argv[1]).rglob("*.json*"):
    Bundle.model_validate_json(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
"""


def imported(path: Path) -> tuple[int, Cost]:
    with scratch() as home:
        cost = chartgate(home, "import", path, "--json")
    return sum(json.loads(cost.output).values()), cost


def beside_parsing(name: str, folder: Path) -> Figure:
    (count, ours), theirs = imported(folder), timed(folder, sys.executable, "-c", PARSE, folder)
    work = f"Import {count:,} resources, {name}"
    return faster(work, count / ours.seconds, "fhir.resources parsing", count / theirs.seconds, 7)


def loading_rate(url: str, folder: Path) -> float:
    entries = [decode(file.read_bytes())["entry"] for file in folder.iterdir()]
    transactions, began = [encode(as_transaction(each)) for each in entries], time.perf_counter()
    for transaction in transactions:
        httpx.post(url, content=transaction, headers=FHIR_HEADERS, timeout=600, trust_env=False).raise_for_status()
    return sum(map(len, entries)) / (time.perf_counter() - began)


def figures() -> Iterator[Figure]:
    if corpus := os.environ.get("CHARTGATE_CORPUS"):
        yield beside_parsing("public bundles", Path(corpus, "synthea/bundles"))
    with scratch() as folder:
        inputs = [write_bundles(folder / str(scale), COPIES * scale) for scale in SCALES]
        with hapi() as url:
            loading_rate(url, write_bundles(folder / "warming", 1))
            theirs = loading_rate(url, inputs[0])
        few, many = map(imported, inputs)
        for count, cost in (few, many):
            yield faster(f"Import {count:,} resources", count / cost.seconds, "HAPI loading", theirs, 10)
        yield costs("Import's memory, ten times the bundles", many[1].peak_mib, "usual", few[1].peak_mib, 1.5, "MiB")
        short, long = (imported(write_ndjson(folder / f"{scale}.ndjson", COPIES * scale))[1] for scale in SCALES)
        yield costs("Import's memory, ten times the NDJSON", long.peak_mib, "usual", short.peak_mib, 1.5, "MiB")
