"""Pulling from HAPI, beside asking it for the same pages and discarding them."""

import json
import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.bundles import write_bundles
from benchmarks.figures import SCALES, Figure, costs
from benchmarks.importing import loading_rate
from benchmarks.processes import chartgate, hapi, scratch, timed
from connectors.fhir.transport import REQUESTS_AT_ONCE

# `chartgate sync`, noting each request but those for a next page, whose links do not last.
NOTING = """
import httpx, json, sys
from gateway.cli import main
log, send = open(sys.argv.pop(1), "w", buffering=1), httpx.Client.send
def noting(client, request, **options):
    if "_getpages" not in str(request.url):
        print(json.dumps([str(request.url), dict(request.headers)]), file=log)
    return send(client, request, **options)
httpx.Client.send = noting
main()
"""
FETCHING = """
import httpx, json, re, sys
from concurrent.futures import ThreadPoolExecutor
def fetch(request):
    url, headers = json.loads(request)
    while url:
        page = client.get(url, headers=headers).content
        link = re.search(rb'"relation": ?"next",\\s*"url": ?"(.+?)"', page[:4000])
        url = link and link[1].decode()
with httpx.Client(timeout=600, trust_env=False) as client, ThreadPoolExecutor(int(sys.argv[2])) as pool:
    list(pool.map(fetch, open(sys.argv[1])))
"""
ROUNDS = 3


def figures() -> Iterator[Figure]:
    """The noting pull warms the server. Then the two take turns, with as many requests at once."""
    with hapi() as url, scratch() as folder:
        loaded, requests = 0, folder / "requests"
        for copies in SCALES:
            loading_rate(url, write_bundles(folder / str(copies), copies - loaded))
            loaded, ours, theirs = copies, [], []
            timed(folder / f"noting-{copies}", sys.executable, "-c", NOTING, requests, "sync", "--url", url)
            for turn in range(ROUNDS):
                theirs.append(timed(folder, sys.executable, "-c", FETCHING, requests, REQUESTS_AT_ONCE).seconds)
                seconds, output = chartgate(folder / f"home-{copies}-{turn}", "sync", "--url", url, "--json")
                ours.append(seconds)
            work = f"Pull {json.loads(output)['changed']:,} resources from HAPI"
            yield costs(work, median(ours), "fetching and discarding", median(theirs), 1.25, "s")
