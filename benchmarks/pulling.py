"""Pulling from HAPI, beside asking it for the same pages and discarding them."""

import json
import sys
from collections.abc import Iterator

from benchmarks.bundles import write_bundles
from benchmarks.figures import SCALES, Figure, costs
from benchmarks.importing import loading_rate
from benchmarks.processes import chartgate, hapi, scratch, timed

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
with httpx.Client(timeout=600, trust_env=False) as client:
    for url, headers in map(json.loads, open(sys.argv[1])):
        while url:
            page = client.get(url, headers=headers).content
            link = re.search(rb'"relation": ?"next",\\s*"url": ?"(.+?)"', page[:4000])
            url = link and link[1].decode()
"""


def figures() -> Iterator[Figure]:
    with hapi() as url, scratch() as folder:
        loaded = 0
        for copies in SCALES:
            loading_rate(url, write_bundles(folder / str(copies), copies - loaded))
            loaded, requests = copies, folder / "requests"
            timed(folder / f"noting-{copies}", sys.executable, "-c", NOTING, requests, "sync", "--url", url)
            theirs = timed(folder, sys.executable, "-c", FETCHING, requests)
            ours = chartgate(folder / f"home-{copies}", "sync", "--url", url, "--json")
            work = f"Pull {json.loads(ours.output)['changed']:,} resources from HAPI"
            yield costs(work, ours.seconds, "fetching and discarding", theirs.seconds, 1.25, "s")
