"""Importing Synthea's output, as whole processes."""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import httpx

from benchmarks.bundles import write_bundles, write_ndjson
from benchmarks.figures import SCALES, Figure, costs, faster
from benchmarks.processes import chartgate, hapi, peak_mib, scratch, timed
from fhir_mapping.exact_json import decode, encode
from gateway.demo.patients import FHIR_HEADERS, as_transaction

COPIES = 3
PARSE = """
import gzip, pathlib, sys
from fhir.resources.R4B.bundle import Bundle
for file in pathlib.Path(sys.argv[1]).rglob("*.json*"):
    Bundle.model_validate_json(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
"""


def imported(path: Path) -> tuple[int, float]:
    """How many resources, and the median of three runs' seconds."""
    with scratch() as homes:
        runs = [chartgate(homes / str(turn), "import", path, "--json") for turn in range(3)]
    return sum(json.loads(runs[0].output).values()), median(run.seconds for run in runs)


def memory(form: str, usual: Path, larger: Path) -> Figure:
    with scratch() as homes:
        before, after = (peak_mib(homes / path.name, "import", path) for path in (usual, larger))
    return costs(f"Import's memory, ten times the {form}", after, "usual", before, 1.5, "MiB")


def beside_parsing(name: str, folder: Path) -> Figure:
    """The two take turns."""
    rounds = [(*imported(folder), timed(folder, sys.executable, "-c", PARSE, folder).seconds) for _ in range(3)]
    count, ours, theirs = map(median, zip(*rounds, strict=True))
    return faster(f"Import {count:,} resources, {name}", count / ours, "fhir.resources parsing", count / theirs, 7)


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
        for count, seconds in map(imported, inputs):
            yield faster(f"Import {count:,} resources", count / seconds, "HAPI loading", theirs, 10)
        yield memory("bundles", *inputs)
        yield memory("NDJSON", *(write_ndjson(folder / f"{scale}.ndjson", COPIES * scale) for scale in SCALES))
